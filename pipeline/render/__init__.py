"""Maps, rasters and tables."""
