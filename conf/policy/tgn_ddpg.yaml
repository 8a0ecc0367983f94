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
  surprise_weight: 1.42  # tuned on the suite
  popularity_weight: 0.417  # tuned on the suite

predictor:
  steadiness: 0.741  # tuned on the suite
  head_learning_rate: 0.00437  # tuned on the suite
  batch: 1024

placer:
  trusted_slots: 1.0  # tuned on the suite
  hit_reward: 0.296  # tuned on the suite

updater:
  stale_after: 4096
