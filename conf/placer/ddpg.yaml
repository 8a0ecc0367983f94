# Switches, for ablations.
prefetch: true
offload: true       # false: the default offloading rule
keep: true          # false: every task's result is offered to the caches
train: true
replay: true        # false: learn from the newest batch alone
soft_targets: true  # false: the targets are the networks themselves
noise: 0.2          # of the Ornstein-Uhlenbeck exploration; 0 turns it off

# Switches for what is not in the patent.
net_gain: true         # the state has each place's expected net gain
shaping: true          # a long shot's reward is mostly its expected net gain
allowance_price: true  # a prefetch also pays for its bytes of the allowance, at a price that spends it evenly

noise_reversion: 0.15
candidates: 128       # (cell, item) pairs considered in a plan
horizon: 12           # plans for which a decision collects rewards
trusted_slots: 4      # over which a forecast is trusted
hit_reward: 0.1       # for turning a miss into a hit, where an average uncached request costs 1
deadline_penalty: 0.1
width: 64
buffer: 20000
batch: 128
updates: 2            # for each agent in a plan, and more after a long one
apprentice_updates: 100       # until then an agent takes the usual option: wait, the default rule, or keep
apprentice_exploration: 0.15  # but a random one in this share of cases
gamma: 0.9
actor_rate: 0.001
critic_rate: 0.003
actor_target_rate: 0.01
critic_target_rate: 0.01
