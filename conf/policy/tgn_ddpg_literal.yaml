# @package _global_
defaults:
  - override /predictor: tgn
  - override /scorer: benefit
  - override /placer: ddpg
  - override /updater: popularity

policy:
  description: TGN-DDPG with the claimed parts alone
  kind: predictive

predictor:
  prior: false
  head: false
  min_requests: 32
scorer:
  marginal: false
placer:
  net_gain: false
  shaping: false
  allowance_price: false
  residual: false
  noise: 0.2
  trusted_uses: 0
