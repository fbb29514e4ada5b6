# The most accurate set-up for places that have no station. Score candidates with:
#   python -m pipeline sites configs/siting.yaml candidates.csv
trips: citibike
# Dock counts. Save the station_information feed that https://gbfs.citibikenyc.com/gbfs/2.3/gbfs.json
# lists. It describes today's network, so choose a recent date. Simulated trips bring their own.
# Without a feed, remove this line and `capacity` below.
stations: ../data/station_information.json
window:
  date: 2024-03-19
  start: 08:00
  end: 12:00
model:
  likelihood: counts
  covariates: [capacity, subway, borough, spacing, residents]
  interactions: true
output: ../outputs/siting
cache: ../data
