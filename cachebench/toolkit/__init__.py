"""Optional pieces for slot stages: prices, the value of a prefetch, the cost of making room, audiences and histories.

They work from observations alone.
"""
