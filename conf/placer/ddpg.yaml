# Switches, for ablations.
prefetch: true
offload: true       # false: the default offloading rule
keep: true          # false: every task's result is offered to the caches
train: true
replay: true        # false: learn from the newest batch alone
soft_targets: true  # false: the targets are the networks themselves
noise: 0.07         # the scale of the Ornstein-Uhlenbeck exploration noise; 0 turns it off

# Switches for what is not in the patent.
net_gain: true         # the state has each place's expected net gain
shaping: true          # the reward for a copy that is unlikely to be used is mostly its expected net gain
allowance_price: true  # a prefetch also pays for its bytes of the allowance, at a price that spends it evenly
residual: true         # an actor corrects a rule: the highest net gain, offloading if it is quicker, or keeping

noise_reversion: 0.15
candidates: 128       # (cell, item) pairs considered in a plan
horizon: 12           # plans for which a decision collects rewards
trusted_slots: 4      # slots over which a forecast is trusted
trusted_uses: 0.05    # or those in which the median copy at an edge node has this many uses, if that is longer
hit_reward: 0.1       # the bonus for turning a miss into a hit, where an average uncached request costs 1
deadline_penalty: 0.1
width: 64
buffer: 20000
batch: 128
updates: 2            # gradient steps for every few new transitions of an agent
gamma: 0.9
actor_rate: 0.001
critic_rate: 0.003
actor_target_rate: 0.01
critic_target_rate: 0.01
