"""`device=cuda` where there is no GPU: the message, and a stand-in that finds tensors left on the wrong device."""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import cachebench
from cachebench.errors import InputError

CUDA = torch.device("cuda")


def on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def tensors(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor)]


class PretendedGpu(TorchFunctionMode):
    """Computes on the CPU, but marks the memory that would be a GPU's, and refuses what CUDA would."""

    def __init__(self):
        super().__init__()
        self.layers_by_device = [0, 0]

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name == "cpu":
            return args[0].clone()
        if name == "to" and args[1] == CUDA:
            result, there = args[0].clone(), True
        elif kwargs.get("device") == CUDA and name != "_parse_to":
            result, there = function(*args, **kwargs | {"device": "cpu"}).clone(), True
        else:
            given = tensors(args, kwargs)
            there = any(map(on_gpu, given))
            if there and name not in ("__set__", "_has_compatible_shallow_copy_type", "copy_"):
                assert name not in ("numpy", "__array__"), "a tensor on the GPU was read as an array"
                assert all(on_gpu(one) or not one.dim() for one in given), f"{name} mixes devices"
            self.layers_by_device[there] += name == "linear"
            result = function(*args, **kwargs)
        for one in tensors(result) if there else ():
            one.untyped_storage().on_gpu = True
        return result


def test_the_stand_in_refuses_what_cuda_would():
    with PretendedGpu():
        there = torch.ones(2).to(CUDA) * torch.zeros(2, device=CUDA)
        assert there.cpu().numpy().tolist() == [0, 0]
        for mistake in there.numpy, lambda: there + torch.ones(2), lambda: torch.nn.Linear(2, 1)(there):
            with pytest.raises(AssertionError):
                mistake()


def test_every_network_is_on_the_device(monkeypatch):
    settings = {"policy": "tgn_ddpg", "requests": 1500, "items": 200, "slot": "3s"}
    expected = cachebench.run(**settings)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    with PretendedGpu() as gpu:
        result = cachebench.run(**settings, device="cuda")
    assert result.metrics == expected.metrics
    assert gpu.layers_by_device[0] == 0 < gpu.layers_by_device[1]
    assert {"predictor.link_loss", "predictor.rows_loss", "placer.prefetch_critic_loss"} <= result.logs.keys()


@pytest.mark.parametrize("stages", [{"policy": "tgn_ddpg"}, {"policy": "minlp"}, {"policy": "decay", "placer": "ddpg"}])
def test_without_a_gpu_it_says_so(monkeypatch, stages):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="device=cuda, but torch finds no GPU"):
        cachebench.run(**stages, requests=100, device="cuda")
