# @package _global_
defaults:
  - override /predictor: ideal
  - override /scorer: benefit
  - override /placer: minlp
  - override /updater: popularity

policy:
  description: What a perfect predictor of the generator's rates gives
  kind: oracle

predictor:
  long_run: true

placer:
  trusted_uses: 0
  misses_load: false
  deadlines: false  # a late hit still adds to the hit ratio and to utility
