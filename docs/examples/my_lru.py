"""LRU written twice, in plain Python and compiled, and run without packaging."""

from collections import OrderedDict

import cachebench
from cachebench.updaters import CompiledUpdater, Updater, lists, record


class PlainLru(Updater):
    """Evicts the least recently used item."""

    def __init__(self, settings, setup, cache):
        super().__init__(settings, setup, cache)
        self.order = OrderedDict()

    def hit(self, row, event):
        self.order.move_to_end(row)

    def evict(self, row, event):
        return self.order.popitem(last=False)[0]

    def insert(self, row, event):
        self.order[row] = None

    def remove(self, row, event):
        del self.order[row]


class CompiledLru(CompiledUpdater):
    """The same, on a linked list that runs through the rows."""

    row_type = record(**lists.LINKS)
    cache_type = record(order=lists.LIST)

    @staticmethod
    def hit(cache, rows, row, event):
        lists.renew(cache.order, rows, row)

    @staticmethod
    def evict(cache, rows, row, event):
        return lists.pop_oldest(cache.order, rows)

    @staticmethod
    def insert(cache, rows, row, event):
        lists.append(cache.order, rows, row)

    @staticmethod
    def remove(cache, rows, row, event):
        lists.unlink(cache.order, rows, row)


if __name__ == "__main__":
    for policy in (PlainLru, CompiledLru, "lru"):
        result = cachebench.run(policy, scenario="single", requests=20_000)
        print(result.policy, result.metrics["hits"])
