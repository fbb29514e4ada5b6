# The classic form on SIMULATED trips: k = θ1·exp(−d²/θ2) + θ3·δ, fixed, with a zero prior mean.
# θ has no units. We assume that d is measured on longitude and latitude, each standardised to
# mean 0 and variance 1. Its intervals are far too narrow: this is for teaching, not planning.
trips: simulated
window:
  date: 2019-06-30
  start: 08:00
  end: 12:00
model:
  theta: [1, 0.2, 0.01]
map:
  mask: false   # paint the whole rectangle, to see samples swing where there are no stations
output: ../outputs/textbook
cache: ../data
