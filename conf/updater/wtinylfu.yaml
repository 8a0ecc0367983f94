window_share: 0.01    # the window's share of the capacity
protected_share: 0.8  # the protected segment's share of the main cache, for items that were hit there
sample_factor: 10     # counts are halved when the sample reaches this many requests for each resident
max_count: 15         # an item's count stops here
renew_winner: true    # a victim that beats the candidate goes to the back of probation; false leaves it in front
