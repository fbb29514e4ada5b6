# Each month's weekday daytime: python -m pipeline batch configs/monthly.yaml
# To try it with no download, add: --trips simulated --as-of 2024-05-01
trips: citibike
schedule:
  every: month
  from: 2024-03-01
  to: 2024-06-30  # remove this line to keep up with each new month
  allow_missing_days: 3  # a snowstorm can close the system; the index says which days are missing
window:
  days: weekdays
  start: 06:00
  end: 22:00
output: ../outputs/monthly
cache: ../data
