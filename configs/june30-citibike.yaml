# Sunday morning, 30 June 2019, on the operator's own records. The first run downloads June.
trips: citibike
window:
  date: 2019-06-30
  start: 08:00
  end: 12:00
output: ../outputs/june30-citibike
cache: ../data
