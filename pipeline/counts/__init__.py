"""From trips to the counts at each open station in a window."""
