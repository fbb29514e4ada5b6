"""index.html, and the files that it loads."""
