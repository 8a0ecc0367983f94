gap: 0.01              # stop when the plan is proven this close to the best
node_limit: 10         # or after this many nodes of the search
candidates: 1000       # new copies considered in a plan; every copy already held is considered too
task_candidates: 8     # tasks in each cell that may be given a share of its CPU
horizon: 3             # slots over which a forecast is trusted
trusted_uses: 0.05     # or those in which the median copy at an edge node has this many uses, if that is longer
margin: 0.3            # a copy's saving must exceed its loading cost by this share, against forecast errors
popularity_weight: 0   # the value of a hit as such, where an average uncached request costs 1
deadlines: true        # false: a new copy also earns from hits that come too late
common_queue: true     # false: a candidate task that gets no share is computed locally, as in the patent
misses_load: true      # false: the backhaul is priced by its recent slowdown, without the plan's own load
drop: false            # true: the solution also picks the victims, in place of the updater
