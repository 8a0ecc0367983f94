defaults:
  - decay
  - _self_

trust: 0.5             # the trees' share of the forecast; the rest is decayed popularity
refit_requests: 15000  # requests between two fits; fewer at the start of a run
samples: 200000        # the latest (cache, item) examples that a fit uses
trees: 25
leaves: 15
learning_rate: 0.2
