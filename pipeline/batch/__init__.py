"""Scheduled reports: make the periods that are missing or stale, then stop."""
