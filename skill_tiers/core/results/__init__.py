"""The rows that each tier adds to a report."""
