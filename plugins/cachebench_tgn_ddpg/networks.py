"""What all the networks here share: seeding, inputs, soft updates, and saving and loading weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from cachebench.arrays import Array
from cachebench.stages import Setup


@contextmanager
def seeded(rng: np.random.Generator) -> Iterator[None]:
    """Seeds the initial weights without touching the caller's torch generator."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        yield


def tensor(values: Array, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(np.asarray(values, np.int64 if values.dtype.kind == "i" else np.float32)).to(device)


@torch.no_grad()
def follow(target: nn.Module, online: nn.Module, rate: float) -> None:
    """Moves each of the target's weights this share of the way to the online network's."""
    torch._foreach_lerp_(tuple(target.parameters()), tuple(online.parameters()), rate)


def weights_of(network: nn.Module, name: str) -> dict[str, Array]:
    return {f"{name}.{key}": values.cpu().numpy().copy() for key, values in network.state_dict().items()}


def restore(network: nn.Module, name: str, setup: Setup) -> None:
    """Takes up what `weights_of` gave in an earlier episode, if there was one."""
    arrays = setup.weights.restore(weights_of(network, name))
    network.load_state_dict({key.removeprefix(f"{name}."): torch.as_tensor(array) for key, array in arrays.items()})


def restored_count(name: str, setup: Setup) -> int:
    return int(setup.weights.restore({name: np.array(0)})[name])
