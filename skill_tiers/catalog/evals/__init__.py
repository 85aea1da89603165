"""Finds eval files and trigger files, and reads every dialect of them into one `Case`."""
