"""The engine, which serves a workload's requests. It alone changes caches, counts hits and enforces the rules.

`replay.py` runs the loop of plans, `simulation.py` cuts the requests into blocks, and `driver.py` hands each block to a
kernel (a function compiled by numba). To follow one request, start in `serving.py`.
"""
