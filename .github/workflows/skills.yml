# Our own skills, through our own action. Another repository writes `uses: OWNER/skill-tiers@REF`.
name: Skills

on:
  pull_request:
  workflow_dispatch:
    inputs:
      skill:
        description: The skills to run real agents on. This spends tokens.
        default: "*"

permissions:
  contents: read

jobs:
  free:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      security-events: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: check
        uses: ./
        with:
          arguments: --strict
      - uses: github/codeql-action/upload-sarif@v4
        if: ${{ !cancelled() }}
        with:
          sarif_file: ${{ steps.check.outputs.sarif }}
      - uses: ./
        if: ${{ !cancelled() }}
        with:
          command: scripts

  platforms:
    if: github.event_name == 'pull_request'
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v10.4.2
        with:
          python-version: "3.15"
          activate-environment: true
      - run: uv pip install --constraint constraints.txt .
      - run: nox -s lint scan trigger scripts -- --strict

  behavioral:
    if: github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./
        with:
          command: behavioral
          arguments: |
            --yes
            --include=${{ inputs.skill }}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
