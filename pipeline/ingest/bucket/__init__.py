"""The operator's S3 bucket: what it lists, and local copies of its months."""
