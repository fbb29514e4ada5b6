# Sunday morning, 30 June 2019, on SIMULATED trips: it needs no download.
# For real rides add --trips FILE, or run june30-citibike.yaml.
trips: simulated
window:
  date: 2019-06-30
  start: 08:00
  end: 12:00
output: ../outputs/june30
cache: ../data
