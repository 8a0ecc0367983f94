# Switches, for ablations.
network: true            # false: decayed counts take the place of the whole graph network
groups: true             # false: everyone in a cell is one group
handover: true           # users due from a neighbouring cell join its groups ahead of time
new_groups: true         # users who fit no group open new ones
virtual_edges: true
freshness_gate: true     # stale events do not update a node's memory
freshness_weights: true  # fresher events weigh more in that update
split_edges: true        # false: one head for old and new edges
decoder: true            # false: use time and use count are forecast as their decayed means
train: true

# Switches for what is not in the patent.
prior: true              # the TGN's popularity starts from decayed request shares
head: true               # a small network refines the forecast at every plan, from the next three signals too
repeats: true            # what each user has already requested
followers: true          # what others requested around each user's latest items
taste: true              # how much an item resembles each user's latest items
item_inputs: true        # the head also learns from an item's features, age and latest usage
walks: true              # attention over temporal walks forecasts each user's next requests; needs network and head

group_count: 8           # the groups that K-means forms in each cell; new groups may double this
join_similarity: 0.5
regroup_requests: 2000   # requests between two runs of K-means
semantic_similarity: 0.8
virtual_degree: 5
freshness_slots: 5       # freshness is exp(-age / this)
freshness_threshold: 0.1
neighbours: 5            # a node's latest events, for its memory and for attention
width: 32
candidates: 600          # the most popular items that are forecast, or twice what the fullest cache holds
batch: 256               # requests in a training step
min_requests: 1          # the fewest new requests between two plans; large caches raise it, and congestion lowers it
steadiness: 0.85         # the share of the head's forecast that looks over four plans ahead; less if prefetching is cheap
learning_rate: 0.003
head_width: 64
head_learning_rate: 0.005
