"""The runner that every paid command shares: resume, reuse, caps, execution and storage."""
