"""What neural policies share: seeding, inputs, gradient steps, soft updates, and saving and loading weights.

This module imports torch, which is slow to load. Import it only from a module that a `Component` names as a string.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from cachebench.arrays import Array
from cachebench.stages import Setup


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Seeds the initial weights without touching the caller's torch generator."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        yield


def tensor(values: Array, device: torch.device) -> Tensor:
    """Converts signed integers to an int64 tensor, and anything else to a float32 one."""
    return torch.from_numpy(np.asarray(values, np.int64 if values.dtype.kind == "i" else np.float32)).to(device)


class Mlp(nn.Sequential):
    """Linear layers with ReLUs between them. `forward` skips the module calls, which cost much for small layers."""

    def __init__(self, *linear: nn.Linear) -> None:
        super().__init__(linear[0], *(module for layer in linear[1:] for module in (nn.ReLU(), layer)))
        self.weights: list[Tensor] = list(self.parameters())

    def forward(self, input: Tensor) -> Tensor:
        for k in range(0, len(self.weights), 2):
            input = nn.functional.linear(input.relu_() if k else input, *self.weights[k : k + 2])
        return input

    @torch.no_grad()
    def follow(self, online: "Mlp", rate: float) -> None:
        """A soft update: moves each weight the share `rate` of the way to that of `online`."""
        for weight, target in zip(self.weights, online.weights, strict=True):
            weight.lerp_(target, rate)


class Adam:
    """A network's AdamW optimiser, which first clips the norm of the gradients if there is a `max_norm`."""

    def __init__(self, network: nn.Module, rate: float, decay: float = 0, max_norm: float | None = None) -> None:
        self.weights, self._max_norm = list(network.parameters()), max_norm
        self._adamw = torch.optim.AdamW(self.weights, rate, weight_decay=decay, fused=True)

    def set_rate(self, rate: float) -> None:
        self._adamw.param_groups[0]["lr"] = rate

    def descend(self, loss: Tensor) -> None:
        """Takes one step down the gradient of `loss`."""
        self.step(torch.autograd.grad(loss, self.weights, allow_unused=True))

    def step(self, gradients: Sequence[Tensor | None]) -> None:
        """Takes one step, and may overwrite the gradients. A weight whose gradient is None is left as it is."""
        for weight, gradient in zip(self.weights, gradients, strict=True):
            weight.grad = None if gradient is None else gradient.contiguous()
        if self._max_norm:
            nn.utils.clip_grad_norm_(self.weights, self._max_norm)
        self._adamw.step()


def as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    """Copies tensors, from any device, to numpy arrays under the same keys."""
    return {key: values.cpu().numpy().copy() for key, values in tensors.items()}


def weights_of(network: nn.Module, name: str) -> dict[str, Array]:
    """Copies of a network's weights, under keys that start with `name`, for a stage's `weights` method."""
    return as_arrays(network.state_dict(prefix=f"{name}."))


def restore(network: nn.Module, name: str, setup: Setup, new: bool = False) -> None:
    """Loads the weights that `weights_of` gave in an earlier episode, if there was one. `new` is as in `Weights`."""
    arrays = setup.weights.restore(weights_of(network, name), new=new)
    network.load_state_dict({key.removeprefix(f"{name}."): torch.as_tensor(array) for key, array in arrays.items()})


def restored_count(name: str, setup: Setup, new: bool = False) -> int:
    """A counter that was stored among the weights, such as the updates so far. It is 0 for an untrained stage."""
    return int(setup.weights.restore({name: np.array(0)}, new=new)[name])
