# @package _global_
defaults:
  - override /updater: gdsf_cost

policy:
  description: Evicts the item whose misses would cost least for its size, with ageing
  kind: classic
