use_time: true          # a download that is used longer is worth more in a vehicle
use_count: true         # a task's result that is used more often is worth more in a vehicle
marginal: true          # not in the patent: count only what other copies within reach do not already give
popularity_weight: 0.2  # the value of a hit as such, where an average uncached request costs 1
gain_weight: 1.0        # the weight of the delay and energy saved; energy_weight divides it between the two
surprise_weight: 0.2    # the weight of a request between plans, when the other copies within reach are not known
