clicks: true           # false: the rating alone
per_request: true      # not in the patent: a request can raise its item's score at once, without waiting for a plan
neighbour_weight: 0.5  # not in the patent: what a hit at a neighbouring edge node is worth, where a local one is 1
