# @package _global_
defaults:
  - override /predictor: clairvoyant
  - override /scorer: benefit
  - override /placer: minlp
  - override /updater: popularity

policy:
  description: What seeing the next slot's requests gives
  kind: oracle

placer:
  trusted_uses: 0
  misses_load: false
  deadlines: false  # a late hit still adds to the hit ratio and to utility
