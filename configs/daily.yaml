# Each day's two peaks, as the operator publishes them: python -m pipeline batch configs/daily.yaml
# To try it with no download, add: --trips simulated --as-of 2024-03-08
trips: citibike
schedule:
  every: day
  from: 2024-03-01
  to: 2024-03-31  # remove this line to keep up with each new month
windows:
  morning: {start: 07:00, end: 10:00}
  evening: {start: 16:00, end: 19:00}
output: ../outputs/daily
cache: ../data
