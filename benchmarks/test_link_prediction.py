"""The policy's TGN as a link predictor on JODIE's Wikipedia edits, and its speed beside PyTorch Geometric's parts.

The protocol is that of the TGN paper: 70/15/15 by time, batches of 200, and one random item as each edge's negative. A
batch is scored before it is written to memory. Each user is a group of one. The network gets no count or recency
features: only who met whom and when, and a fixed random vector for each node, as the policy gives featureless items.
"""

import copy
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import average_precision_score
from torch import nn
from torch_geometric.nn import TGNMemory, TransformerConv
from torch_geometric.nn.models.tgn import IdentityMessage, LastAggregator, LastNeighborLoader

from cachebench_tgn_ddpg.tgn.encoder import Encoder, Memory
from cachebench_tgn_ddpg.tgn.graph import RequestGraph
from cachebench_tgn_ddpg.tgn.history import EVENT, USAGE
from tests.plugins.tgn_ddpg.support import settings_of

BATCH, EPOCHS, SLOT_S = 200, 4, 60.0
SETTINGS = settings_of("predictor")


@pytest.fixture(scope="module")
def edits():
    path = Path(os.environ.get("CACHEBENCH_DATA", "")) / "wikipedia-edits.csv"
    if not path.exists():
        pytest.skip("CACHEBENCH_DATA has no wikipedia-edits.csv")
    table = pd.read_csv(path).sort_values("time", kind="stable")
    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    yield pd.factorize(table["user"])[0], pd.factorize(table["item"])[0], table["time"].to_numpy(float)
    torch.set_num_threads(usual)


class Link(nn.Module):
    def __init__(self):
        super().__init__()
        self.score = nn.Sequential(
            nn.Linear(3 * SETTINGS.width, SETTINGS.width), nn.ReLU(), nn.Linear(SETTINGS.width, 1)
        )

    def forward(self, embeddings):
        """(2, batch), from the users', the true items' and the false items' embeddings."""
        user, *items = embeddings.chunk(3)
        user, item = user.expand(2, -1, -1), torch.stack(items)
        return self.score(torch.cat([user, item, user * item], dim=2))[..., 0]


class Ours(nn.Module):
    def __init__(self, users, items):
        super().__init__()
        self.users, self.items, self.encoder, self.link = users, items, Encoder(SETTINGS.width), Link()
        self.register_buffer("features", torch.randn(users + items, SETTINGS.width))

    def restart(self):
        self.graph = RequestGraph(SETTINGS, self.users, SLOT_S)
        self.graph.reserve(self.items)
        self.store, self.touched = Memory(self.graph, SETTINGS.width, torch.device("cpu")), np.zeros(0, np.int64)

    def forward(self, user, item, other, time_s):
        embedded, at = np.unique(np.concatenate([user, self.users + item, self.users + other]), return_inverse=True)
        part = self.store.subgraph(self.touched, embedded, time_s[0])
        updated, embeddings = self.encoder(part, self.features.index_select(0, part.node))
        self.store.write(part, updated)
        events = np.zeros(len(user), EVENT)
        events["time_s"] = time_s
        self.touched = self.graph.add_requests(user, item, events)
        return self.link(embeddings.index_select(0, torch.from_numpy(at)))


class Stock(nn.Module):
    """PyTorch Geometric's memory, neighbour loader and attention, with our widths and our count of neighbours."""

    def __init__(self, users, items):
        super().__init__()
        width, raw, time_width = SETTINGS.width, len(USAGE), Encoder(SETTINGS.width).time.out_channels
        message = IdentityMessage(raw, width, time_width)
        self.memory = TGNMemory(users + items, raw, width, time_width, message, LastAggregator())
        self.attend, self.link = TransformerConv(width, width // 2, heads=2, edge_dim=time_width + raw), Link()
        self.loader, self.users = LastNeighborLoader(users + items, SETTINGS.neighbours), users
        self.local, self.times = torch.zeros(users + items, dtype=torch.long), torch.zeros(1 << 18, dtype=torch.long)

    def restart(self):
        self.memory.reset_state()
        self.loader.reset_state()

    def forward(self, user, item, other, time_s):
        user, item, other = (torch.from_numpy(node) for node in (user, self.users + item, self.users + other))
        asked, time_s = torch.cat([user, item, other]), torch.from_numpy(time_s).long()
        node, edges, event = self.loader(asked.unique())
        self.local[node] = torch.arange(len(node))
        state, updated_s = self.memory(node)
        code = self.memory.time_enc((updated_s[edges[0]] - self.times[event]).float())
        scores = self.link(self.attend(state, edges, nn.functional.pad(code, (0, len(USAGE))))[self.local[asked]])
        self.times[self.loader.cur_e_id : self.loader.cur_e_id + len(user)] = time_s
        self.memory.update_state(user, item, time_s, torch.zeros(len(user), len(USAGE)))
        self.loader.insert(user, item)
        self.memory.detach()
        return scores


def replay(model, edits, other, first, stop, optimiser=None):
    """(2, events): the scores of the true and the false edges."""
    user, item, time_s = edits
    scores = []
    with torch.set_grad_enabled(optimiser is not None):
        for start in range(first, stop, BATCH):
            batch = slice(start, min(start + BATCH, stop))
            scores.append((found := model(user[batch], item[batch], other[batch], time_s[batch])).detach())
            if optimiser:
                optimiser.zero_grad()
                (nn.functional.softplus(-found[0]) + nn.functional.softplus(found[1])).mean().backward()
                optimiser.step()
    return torch.cat(scores, dim=1).numpy()


def precision(scores):
    return average_precision_score(np.repeat([1, 0], scores.shape[1]), scores.ravel())


def pair_recency(edits, other, first, delay):
    """Minus the time since the pair last met. Like the network, it does not see its own batch of `delay` events."""
    (user, item, time_s), met = edits, {}
    scores = np.zeros((2, len(user)))
    for start in range(first % delay - delay, len(user), delay):
        batch = range(max(start, 0), min(start + delay, len(user)))
        for k in batch:
            scores[:, k] = [met.get((user[k], one), -1e9) - time_s[k] for one in (item[k], other[k])]
        met |= {(user[k], item[k]): time_s[k] for k in batch}
    return scores[:, first:]


def built(kind, edits):
    torch.manual_seed(0)
    model = kind(edits[0].max() + 1, edits[1].max() + 1)
    return model, torch.optim.Adam(model.parameters(), SETTINGS.learning_rate, fused=True)


def test_average_precision(edits, benchmark):
    count, items, rng = len(edits[0]), edits[1].max() + 1, np.random.default_rng(0)
    validation, test, other = int(0.7 * count), int(0.85 * count), rng.integers(items, size=count)

    def train_and_test():
        (model, optimiser), best = built(Ours, edits), (0, None)
        for _ in range(EPOCHS):
            model.restart()
            replay(model, edits, rng.integers(items, size=count), 0, validation, optimiser)
            if (found := precision(replay(model, edits, other, validation, test))) > best[0]:
                best = found, copy.deepcopy(model)
        return best[0], precision(replay(best[1], edits, other, test, count))

    on_validation, on_test = benchmark.pedantic(train_and_test, rounds=1)
    benchmark.extra_info.update(
        validation=on_validation,
        test=on_test,
        pair_recency=precision(pair_recency(edits, other, test, BATCH)),
        pair_recency_unbatched=precision(pair_recency(edits, other, test, 1)),
    )
    print(benchmark.extra_info)
    assert on_test >= 0.96


@pytest.mark.parametrize("training", [True, False], ids=["training", "inference"])
def test_speed(edits, benchmark, training):
    warm, stop, other = 4000, 34_000, np.random.default_rng(0).integers(edits[1].max() + 1, size=len(edits[0]))

    def events_a_second(kind):
        model, optimiser = built(kind, edits)
        model.train(training).restart()
        replay(model, edits, other, 0, warm, optimiser if training else None)
        start_s = time.process_time()
        replay(model, edits, other, warm, stop, optimiser if training else None)
        return (stop - warm) / (time.process_time() - start_s)

    ours, stock = benchmark.pedantic(events_a_second, (Ours,), rounds=1), events_a_second(Stock)
    benchmark.extra_info.update(events_a_second=ours, stock_events_a_second=stock, ratio=ours / stock)
    print(benchmark.extra_info)
