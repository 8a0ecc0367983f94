# The first three settings are our additions, which rpsa_literal does without.
output: requests    # mean_click: the claim's mean click probability over the users present, which is no request count
popularity: true    # recent counts and age are features, and negatives are other items instead of other users
returns: true       # forecast a user's repeat requests for an item, by the age of their last one
fm: true            # false: decayed counts take the place of the factorisation machines
ratings: true       # false: no tensor, and the forecast has no ratings
repeat_decay: null  # multiplies a click probability for each earlier request by that user; null fits it

horizon: 2048       # in requests: the half-life of a user's activity, and how long a user counts as new
audience: 512       # the most users that get a forecast of their own
candidates: 1000    # items forecast, besides the cached, the just requested and the just published
min_requests: 16    # the fewest new requests between two plans

clicks:
  personal: true       # false: only the pooled machine
  rank: 4
  start_sd: 0.03       # the standard deviation of the latent vectors' starting values
  negatives: 4         # negative samples for each request
  retrain_loss: 0.3    # a user's machine is retrained when their mean logistic loss reaches this
  retrain_samples: 10  # over at least this many samples
  rate: 0.2            # FTRL's alpha, for a user's machine
  pooled_rate: 0.1
  smoothing: 1.0       # FTRL's beta
  l1: 0.001
  l2: 0.1

tensor:
  enabled: true        # false: each user's and each item's mean rating take its place
  rank: 10
  spread: 0.1          # the users' and items' Wishart scale matrix is I / spread
  time_spread: 1.0     # likewise for the steps of the time chain
  period_ratings: 256  # ratings that share a row of the time chain
  first_burn_in: 20
  burn_in: 2           # sweeps discarded in a refit, which starts where the last fit ended
  samples: 10
  refit_growth: 0.1    # refit when the new ratings are this share of those fitted
  window: 500000       # the latest ratings, which a fit uses
