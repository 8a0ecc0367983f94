import pytest

import cachebench
from cachebench import InputError
from cachebench.experiments.training import read_weights
from tests.experiments.training.support import SMALL
from tests.experiments.training.test_overlap import part


def test_a_comparison_does_not_resume_from_runs_with_other_weights(tmp_path):
    path, out, hashes = tmp_path / "w", tmp_path / "out", []
    variants = [{"loaded": {"policy": "decay", "weights": path, "frozen": True}}, "lru"]
    for train_seed in (50, 60):
        path.unlink(missing_ok=True)
        cachebench.run("decay", train_episodes=1, train_seed=train_seed, save_weights=path, **SMALL)
        loaded, _ = cachebench.compare(variants, seed=[0], jobs=1, out=out, **SMALL).runs
        assert loaded.metrics == cachebench.run("decay", weights=path, frozen=True, **SMALL).metrics
        assert loaded.training["weights"]["hash"] == read_weights(path).hash not in hashes
        hashes.append(read_weights(path).hash)


def test_overlap_stops_a_comparison_before_its_first_run(tmp_path):
    traced = {"trace": part(0, 2000), "capacity": 10, "slot": "1h"}
    cachebench.run("decay", train_episodes=1, warmup=1000, save_weights=tmp_path / "trace", **traced)
    cachebench.run("decay", seed=3, save_weights=tmp_path / "seed", **SMALL)
    for name, settings in (("trace", traced | {"warmup": [1000, 999]}), ("seed", SMALL)):
        variants = ["lru", {"loaded": {"policy": "decay", "weights": tmp_path / name}}]
        with pytest.raises(InputError, match="overlap the training"):
            cachebench.compare(variants, jobs=1, out=tmp_path / "out", **settings)
        assert not (tmp_path / "out").exists()
