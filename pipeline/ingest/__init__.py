"""From files and the operator's bucket to trips, each counted once."""
