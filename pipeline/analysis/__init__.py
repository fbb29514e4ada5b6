"""Rebalancing, comparison with a baseline, and area totals."""
