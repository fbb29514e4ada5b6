"""From the bytes of a trip file to columns of integers. The only user of pyarrow."""
