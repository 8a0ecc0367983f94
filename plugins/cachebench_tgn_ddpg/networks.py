"""What all the networks here share: seeding, inputs, gradient steps, soft updates, and saving and loading weights."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from cachebench.arrays import Array
from cachebench.stages import Setup


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Seeds the initial weights without touching the caller's torch generator."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        yield


def tensor(values: Array, device: torch.device) -> Tensor:
    return torch.from_numpy(np.asarray(values, np.int64 if values.dtype.kind == "i" else np.float32)).to(device)


class Mlp(nn.Sequential):
    """Linear layers with a ReLU between each two. They are too small to repay a call of each module."""

    def __init__(self, *linear: nn.Linear) -> None:
        super().__init__(linear[0], *(module for layer in linear[1:] for module in (nn.ReLU(), layer)))
        self.weights: list[Tensor] = list(self.parameters())

    def forward(self, input: Tensor) -> Tensor:
        for k in range(0, len(self.weights), 2):
            input = nn.functional.linear(input.relu_() if k else input, *self.weights[k : k + 2])
        return input

    @torch.no_grad()
    def follow(self, online: "Mlp", rate: float) -> None:
        """Moves each weight this share of the way to the other network's."""
        torch._foreach_lerp_(self.weights, online.weights, rate)


class Adam:
    """AdamW's steps, without the bookkeeping of `torch.optim`, which for a small network takes longer than they do."""

    def __init__(self, network: nn.Module, rate: float, decay: float = 0, max_norm: float | None = None) -> None:
        self.weights, self._max_norm = list(network.parameters()), max_norm
        self._state = [(one, torch.zeros_like(one), torch.zeros_like(one), one.new_zeros(())) for one in self.weights]
        self._settings: dict[str, Any] = {"lr": rate, "weight_decay": decay, "beta1": 0.9, "beta2": 0.999, "eps": 1e-8}

    def descend(self, loss: Tensor) -> None:
        self.step(torch.autograd.grad(loss, self.weights, allow_unused=True))

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor | None]) -> None:
        """A weight with no gradient is left as it is."""
        used = [
            (one.contiguous(), *state) for one, state in zip(gradients, self._state, strict=True) if one is not None
        ]
        slopes, weights, means, squares, counts = map(list, zip(*used, strict=True))
        if self._max_norm:
            norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(slopes)))
            slopes = list(torch._foreach_mul(slopes, (self._max_norm / (norm + 1e-6)).clamp(max=1.0)))
        adamw(weights, slopes, means, squares, [], counts, fused=True, amsgrad=False, maximize=False, **self._settings)


def weights_of(network: nn.Module, name: str) -> dict[str, Array]:
    return {f"{name}.{key}": values.cpu().numpy().copy() for key, values in network.state_dict().items()}


def restore(network: nn.Module, name: str, setup: Setup) -> None:
    """Takes up what `weights_of` gave in an earlier episode, if there was one."""
    arrays = setup.weights.restore(weights_of(network, name))
    network.load_state_dict({key.removeprefix(f"{name}."): torch.as_tensor(array) for key, array in arrays.items()})


def restored_count(name: str, setup: Setup) -> int:
    return int(setup.weights.restore({name: np.array(0)})[name])
