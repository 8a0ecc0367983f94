defaults:
  - decay
  - _self_

epsilon: 0.001  # the probability, for each item in each plan, that its estimate is shuffled with others
