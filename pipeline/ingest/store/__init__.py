"""Parsed rides on disk, grouped by day. Reading them back needs numpy alone."""
