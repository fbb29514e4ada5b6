"""Which stations to add, and how many of their rides would be new."""
