"""Trains the network online: it predicts, sees the next requests, takes a step, and only then remembers them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from cachebench.arrays import Array
from cachebench.sorting import positions
from cachebench.stages import Setup
from cachebench_tgn_ddpg.networks import Adam, restore, seeded, tensor, weights_of
from cachebench_tgn_ddpg.settings import TgnSettings
from cachebench_tgn_ddpg.tgn.encoder import Memory
from cachebench_tgn_ddpg.tgn.graph import Edges, RequestGraph
from cachebench_tgn_ddpg.tgn.history import ItemHistory
from cachebench_tgn_ddpg.tgn.network import Batch, Links, Output, TemporalGraphNetwork


@dataclass(frozen=True)
class Question:
    """What the network is asked about. `group` and `item` ascend, and the other arrays are indexed like one of them."""

    group: Array
    centres: Array
    item: Array
    semantics: Array
    history: Array
    shares: Array


@dataclass(frozen=True)
class Answer:
    choice: Array
    decoded: Array


class Learner:
    def __init__(self, settings: TgnSettings, setup: Setup, graph: RequestGraph, features: tuple[int, int]) -> None:
        self._settings, self._setup, self._graph, self._device = settings, setup, graph, setup.torch_device()
        with seeded(setup.rng):
            self.network = TemporalGraphNetwork(settings, *features).to(self._device)
        restore(self.network, "tgn", setup)
        self._optimiser = Adam(self.network, settings.learning_rate, most_norm=1.0)
        self._memory = Memory(graph, settings.width, self._device)
        self._asked: tuple[Question, Output] | None = None

    def weights(self) -> dict[str, Array]:
        return weights_of(self.network, "tgn")

    def _tensor(self, values: Array) -> Tensor:
        return tensor(values, self._device)

    def _links(self, edges: Edges) -> Links:
        return Links(*map(self._tensor, (edges.into, edges.other, edges.features)))

    def predict(self, question: Question, touched: Array, reset: Array, now_s: float) -> Answer:
        """First writes the latest requests, which touched these nodes, to memory. `reset` are new groups."""
        graph, tensor = self._graph, self._tensor
        self._memory.forget(reset)
        batch = Batch(
            part=self._memory.subgraph(touched, np.concatenate([question.group, graph.groups + question.item]), now_s),
            centres=tensor(question.centres),
            semantics=tensor(question.semantics),
            history=tensor(question.history),
            shares=tensor(question.shares),
            old_edges=self._links(graph.old_edges(question.group, question.item, now_s)),
            virtual_edges=self._links(graph.virtual_edges(question.item)),
        )
        with torch.set_grad_enabled(self._settings.train):
            output: Output = self.network(batch)
        self._memory.write(batch.part, output.memory)
        self._asked = question, output
        choice, decoded = (part.detach().cpu().numpy().copy() for part in output[1:])
        return Answer(choice, decoded if self._settings.decoder else ItemHistory.mean_usage(question.history))

    def learn(self, group: Array, item: Array, usage: Array, popularity: Array) -> None:
        """Compares the last prediction with the requests that followed it.

        `popularity` is the share that was forecast for each candidate.
        """
        assert self._asked
        (question, output), tensor = self._asked, self._tensor
        candidates = len(question.item)
        column = positions(question.item, item) % (candidates + 1)
        chance = output.choice[tensor(np.searchsorted(question.group, group)), tensor(column)]
        loss = link_loss = -(chance + 1e-12).log().mean()
        self._setup.log("link_loss", link_loss.item())

        if self._settings.decoder:
            listed = column < candidates
            usage_error = output.decoded[tensor(column[listed]), :2] - tensor(usage[listed, :2])
            correction, counts = output.decoded[:, 2], np.bincount(column, minlength=candidates + 1)[:-1]
            poisson = tensor(len(item) * popularity) * correction.expm1() - tensor(counts.astype(float)) * correction
            decoder_loss = (usage_error.square().sum() + poisson.sum()) / len(item)
            self._setup.log("decoder_loss", decoder_loss.item())
            loss = loss + decoder_loss
        if self._settings.train:
            self._optimiser.descend(loss)
