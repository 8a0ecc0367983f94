correction: true    # false: the scorer's values stand until the next plan
one_location: true  # an item that both the edge node and the vehicle would take stays where it is worth more
stale_after: null   # not in the patent: after this many requests without new scores, priorities age as in GDSF
