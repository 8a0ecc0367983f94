"""The network model: positions, link rates, and the delay and energy of serving a request. No policy affects it."""
