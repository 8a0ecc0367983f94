"""Step 2.3, the temporal graph network itself (after Rossi et al., 2020): node memory, and attention over it.

Each node's latest events lie side by side in padded arrays, which is several times faster than message passing.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn.models.tgn import TimeEncoder

from cachebench.arrays import Array
from cachebench_tgn_ddpg.networks import tensor
from cachebench_tgn_ddpg.tgn.graph import Edges, RequestGraph
from cachebench_tgn_ddpg.tgn.history import USAGE

_TIME_WIDTH, _HEADS = 8, 2
# The few usage features would otherwise be lost among the many of the other node.
_USAGE_GAIN = 4


class Events(NamedTuple):
    """(nodes, events). The padding has no weight."""

    other: Tensor
    features: Tensor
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
        """To write the latest requests, which touched some nodes, to memory and then embed others. Both ascend."""
        messages, neighbours = self._graph.messages(touched, now_s), self._graph.neighbours(embedded, now_s)
        parts = [touched, embedded, messages.other, neighbours.other]
        nodes, local = np.unique(np.concatenate(parts), return_inverse=True)
        at = np.split(local, np.cumsum([len(part) for part in parts[:-1]]))
        if nodes[-1] >= len(self._vectors):
            self._vectors = nn.functional.pad(self._vectors, (0, 0, 0, int(nodes[-1]) + 1))
        node = tensor(nodes, self._device)
        return Subgraph(
            node,
            self._vectors.index_select(0, node),
            tensor(at[0], self._device),
            self._padded(messages, at[2], len(touched)),
            tensor(at[1], self._device),
            self._padded(neighbours, at[3], len(embedded)),
        )

    def _padded(self, edges: Edges, other: Array, nodes: int) -> Events:
        counts = np.bincount(edges.into, minlength=nodes)
        depth = counts.max(initial=1)
        at = np.arange(len(other)) + (depth * np.arange(nodes) - counts.cumsum() + counts)[edges.into]
        others, weight = np.zeros((nodes, depth), np.int64), np.zeros((nodes, depth), np.float32)
        features = np.zeros((nodes, depth, 1 + len(USAGE)), np.float32)
        others.ravel()[at], weight.ravel()[at] = other, 1 if edges.weight is None else edges.weight
        for padded, column in zip(features.reshape(-1, 1 + len(USAGE)).T, edges.features.T, strict=True):
            padded[at] = column
        return Events(*(tensor(part, self._device) for part in (others, features, weight)))

    def write(self, part: Subgraph, updated: Tensor) -> None:
        self._vectors.index_copy_(0, part.node[part.touched], updated.detach())

    def forget(self, group: Array) -> None:
        self._vectors[tensor(group, self._device)] = 0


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
        time_code = self.time(events.features[..., 0].flatten()).view(*shape, _TIME_WIDTH)
        return torch.cat([others, time_code, _USAGE_GAIN * events.features[..., 1:]], dim=2)
