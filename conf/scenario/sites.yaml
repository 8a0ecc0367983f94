defaults:
  - single
  - _self_

description: A cache for each location in the trace, each on its own before the origin
layout: sites
edges: 4  # number of caches if the trace has no locations; otherwise there is one a location, unless you set edges
