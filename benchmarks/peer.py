"""libCacheSim on an oracleGeneral file, at its best. Run as a module, it does one run and prints the hit ratio."""

import sys
import time
from functools import cache

import libcachesim

NAMES = {
    "fifo": "FIFO",
    "lru": "LRU",
    "lfu": "LFU",
    "sieve": "Sieve",
    "s3fifo": "S3FIFO",
    "arc": "ARC",
    "gdsf": "GDSF",
    "wtinylfu": "WTinyLFU",
    "random": "Random",
    "belady": "Belady",
}
# The two W-TinyLFUs count differently, and the two Randoms throw other dice.
MARGINS = dict.fromkeys(NAMES, 1e-9) | {"wtinylfu": 0.03, "random": 0.01}


def reader(path, sized=False):
    options = libcachesim.ReaderInitParam(ignore_obj_size=not sized)
    return libcachesim.TraceReader(str(path), libcachesim.TraceType.ORACLE_GENERAL_TRACE, options)


def run(path, policy, capacity, hashpower, sized=False):
    """The seconds and the hit ratio. The capacity counts bytes if `sized`, and else objects."""
    start = time.perf_counter()
    miss_ratio, _ = getattr(libcachesim, NAMES[policy])(capacity, hashpower=hashpower).process_trace(
        reader(path, sized)
    )
    return time.perf_counter() - start, 1 - miss_ratio


@cache
def tune(path, policy, capacity, sized=False):
    """Walks from a table of about eight times the capacity to a size that is faster than both its neighbours.

    Returns that hashpower, its seconds and its hit ratio.
    """
    outcome = cache(lambda hashpower: run(path, policy, capacity, hashpower, sized))
    best = (capacity // 2**14 if sized else capacity).bit_length() + 3
    while (better := min(best, best - 1, best + 1, key=lambda hashpower: outcome(hashpower)[0])) != best:
        best = better
    return best, *outcome(best)


if __name__ == "__main__":
    print(run(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))[1])
