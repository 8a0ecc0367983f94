defaults:
  - single
  - _self_

description: A cache for each location in the trace, each on its own before the origin
layout: sites
edges: 4  # without locations; with them there is one for each, unless you set edges
