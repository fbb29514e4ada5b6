"""Simulated trips in the operator's layout, drawn from a known true surface."""
