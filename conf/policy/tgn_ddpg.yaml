# @package _global_
defaults:
  - override /predictor: tgn
  - override /scorer: benefit
  - override /placer: ddpg
  - override /updater: popularity

policy:
  description: A temporal graph network forecasts demand, and DDPG places copies and offloads tasks
  kind: predictive

scorer:
  surprise_weight: 0.6  # the head measures what a request adds, so little of it is discounted
  popularity_weight: 0.1  # a hit as such adds nothing to utility
