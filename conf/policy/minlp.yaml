# @package _global_
defaults:
  - override /predictor: tgn
  - override /scorer: benefit
  - override /placer: minlp
  - override /updater: popularity

policy:
  description: A temporal graph network forecasts demand, and branch and bound places copies and divides CPUs
  kind: predictive

predictor:
  min_requests: 32  # a sparse trace would otherwise need a solve for nearly every request
  batch: 1024
  steadiness: 0.45
scorer:  # as for tgn_ddpg
  surprise_weight: 1.42
  popularity_weight: 0.417
updater:
  stale_after: 4096
