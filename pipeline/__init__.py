"""Maps and reports of bike-share demand."""
