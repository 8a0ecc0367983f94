"""Step 2.3, the temporal graph network itself (after Rossi et al., 2020): node memory, and attention over it.

Each node's latest events lie side by side in padded arrays, which is several times faster than message passing.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn.models.tgn import TimeEncoder

from cachebench.arrays import Array
from cachebench.jit import as_index, kernel
from cachebench.sorting import Ranks
from cachebench_tgn_ddpg.networks import tensor
from cachebench_tgn_ddpg.tgn.graph import Edges, RequestGraph
from cachebench_tgn_ddpg.tgn.history import USAGE

_TIME_WIDTH, _HEADS = 8, 2
# The few usage features would otherwise be lost among the many of the other node.
_USAGE_GAIN = 4


class Events(NamedTuple):
    """(nodes, events). The padding has no weight."""

    other: Tensor
    age: Tensor
    usage: Tensor
    """(nodes, events, USAGE)"""
    weight: Tensor


class Subgraph(NamedTuple):
    """The part of the graph that one batch needs. Node numbers are positions in `node` and `memory`."""

    node: Tensor
    memory: Tensor
    """(nodes, width), before the latest requests."""
    touched: Tensor
    messages: Events
    embedded: Tensor
    neighbours: Events


class Memory:
    """A vector for each node of the graph."""

    def __init__(self, graph: RequestGraph, width: int, device: torch.device) -> None:
        self._graph, self._device, self._vectors = graph, device, torch.zeros(graph.groups, width, device=device)

    def subgraph(self, touched: Array, embedded: Array, now_s: float) -> Subgraph:
        """To write the latest requests, which touched some nodes, to memory and then embed others."""
        messages, neighbours = self._graph.messages(touched, now_s), self._graph.neighbours(embedded, now_s)
        nodes = Ranks(np.concatenate([touched, embedded, messages.other, neighbours.other]))
        if nodes.values[-1] >= len(self._vectors):
            self._vectors = nn.functional.pad(self._vectors, (0, 0, 0, int(nodes.values[-1]) + 1))
        node = tensor(nodes.values, self._device)
        return Subgraph(
            node,
            self._vectors.index_select(0, node),
            tensor(nodes.of(touched), self._device),
            self._padded(messages, nodes, len(touched)),
            tensor(nodes.of(embedded), self._device),
            self._padded(neighbours, nodes, len(embedded)),
        )

    def _padded(self, edges: Edges, nodes: Ranks, count: int) -> Events:
        shape = count, np.bincount(edges.into).max(initial=1)
        other, usage = np.zeros(shape, np.int64), np.zeros((*shape, len(USAGE)), np.float32)
        padded = other, np.zeros(shape, np.float32), usage, np.zeros(shape, np.float32)
        weight = np.ones(len(edges.into)) if edges.weight is None else edges.weight
        _pad(edges.into, nodes.of(edges.other), edges.features.T.ravel(), weight, *padded)
        return Events(*(tensor(part, self._device) for part in padded))

    def write(self, part: Subgraph, updated: Tensor) -> None:
        self._vectors.index_copy_(0, part.node[part.touched], updated.detach())

    def forget(self, group: Array) -> None:
        self._vectors[tensor(group, self._device)] = 0


@kernel
def _pad(
    into: Array, other: Array, features: Array, weight: Array, others: Array, ages: Array, usage: Array, weights: Array
) -> None:
    """A node's edges are together. `features` has all the ages, and then each kind of usage likewise."""
    column = 0
    for k in range(len(into)):
        node, column = as_index(into[k]), column + 1 if k and into[k] == into[k - 1] else 0
        others[node, column], ages[node, column], weights[node, column] = other[k], features[k], weight[k]
        for kind in range(usage.shape[2]):
            usage[node, column, kind] = _USAGE_GAIN * features[(1 + kind) * len(into) + k]


class Encoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        heard = width + _TIME_WIDTH + len(USAGE)
        self.time = TimeEncoder(_TIME_WIDTH)
        self.remember = nn.GRUCell(width + heard, width)
        # The keys' and the values' projections are folded into these two, so they cost nothing for each event.
        self.query, self.merge = nn.Linear(width, _HEADS * heard), nn.Linear(width + _HEADS * heard, width)

    def forward(self, part: Subgraph, described: Tensor) -> tuple[Tensor, Tensor]:
        """The touched nodes' new memory, and the embeddings. `described` is each node's features, as wide as that."""
        before, own = part.memory + described, part.memory.index_select(0, part.touched)
        message = (part.messages.weight[:, None] @ self._heard(before, part.messages))[:, 0]
        updated = self.remember(torch.cat([before.index_select(0, part.touched), message], dim=1), own)

        state = before.index_add(0, part.touched, updated - own)
        own, heard = state.index_select(0, part.embedded), self._heard(state, part.neighbours)
        real, query = part.neighbours.weight[:, None], self.query(own).view(len(own), _HEADS, -1)
        scores = torch.baddbmm(1e4 * (real - 1), query, heard.transpose(1, 2), alpha=heard.shape[2] ** -0.5)
        attended = (scores.softmax(dim=2) * real) @ heard
        return updated, self.merge(torch.cat([own, attended.flatten(1)], dim=1)).tanh()

    def _heard(self, state: Tensor, events: Events) -> Tensor:
        """(nodes, events, width): the other node, the time code and the usage."""
        shape = events.other.shape
        others = state.index_select(0, events.other.flatten()).view(*shape, state.shape[1])
        time_code = self.time(events.age).view(*shape, _TIME_WIDTH)
        return torch.cat([others, time_code, events.usage], dim=2)
