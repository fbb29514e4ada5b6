"""Projection, grid and land."""
