import json
import pickle

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import cachebench
from cachebench import InputError, PolicyError
from cachebench.cli import main
from cachebench.experiments.training import read_weights
from cachebench.experiments.training.files import save_weights
from cachebench.stages import Placer, Plan
from tests.experiments.training.support import SMALL, Counter, Plugin, Tallying


def run(placer=Counter, **settings):
    Counter.built.clear()
    return cachebench.run("lru", placer="counter", plugins=[Plugin(placer)], **SMALL | settings)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "données (1), a=b.safetensors"
    run(train_episodes=2, train_seed=7, save_weights=path)
    return path


def test_without_training_nothing_is_recorded():
    assert run().training is None
    assert len(Counter.built) == 1


def test_each_episode_is_a_new_stage_on_new_requests_that_inherits_only_the_weights():
    run()
    (untrained,) = Counter.built
    result = run(train_episodes=2)
    first, second, scored = Counter.built
    assert [first.start, second.start] == [[0, 0], [1, len(first.seen)]]
    assert scored.start == [2, len(first.seen) + len(second.seen)]
    assert not set(first.seen) & set(second.seen) and not set(first.seen + second.seen) & set(scored.seen)
    assert (scored.seen, scored.draw) == (untrained.seen, untrained.draw)
    assert [one["seed"] for one in result.training["trained_on"]] == [10**9, 10**9 + 1]
    assert not result.training["frozen"]


def test_each_scored_seed_trains_on_seeds_of_its_own():
    assert run(train_episodes=1, seed=3).training["trained_on"][0]["seed"] == 10**9 + 30_000


def test_training_on_the_warm_up_shows_none_of_the_scored_requests():
    result = run(train_episodes=2, train_on="warmup", warmup=1234, frozen=True, slot="1s")
    first, second, scored = Counter.built
    assert 1100 < len(first.seen) <= 1234
    assert first.seen == second.seen == scored.seen[: len(first.seen)]
    assert len({first.draw, second.draw, scored.draw}) == 3
    assert [one.setup.frozen for one in Counter.built] == [False, False, True]
    (record,) = result.training["trained_on"]
    assert (record["part"], record["requests"], record["episodes"]) == ("warmup", 1234, 2)


def test_an_updater_trains_on_exactly_the_warm_up(tmp_path):
    settings = SMALL | {"updater": "tallying", "plugins": [Plugin()], "warmup": 500}
    result = cachebench.run(train_episodes=3, train_on="warmup", frozen=True, save_weights=tmp_path / "w", **settings)
    misses = 500 - (result.series["hits"].sum() - result.metrics["hits"])
    assert load_file(tmp_path / "w")["updater.inserts.0"] == 3 * misses


def test_one_cache_s_weights_cannot_hide_another_s(tmp_path):
    class Shared(Tallying):
        def weights(self):
            return {"inserts": self.learned[f"inserts.{self.cache}"]}

    with pytest.raises(PolicyError, match="different weights called 'inserts' for two caches"):
        cachebench.run(Shared, requests=500, items=100, vehicles=5, save_weights=tmp_path / "w")
    assert not (tmp_path / "w").exists()


def test_loaded_weights_are_recorded_by_hash_and_history_and_can_be_trained_further(saved, tmp_path):
    result = run(weights=saved, train_episodes=1, train_seed=20, save_weights=tmp_path / "more")
    assert Counter.built[0].start == load_file(saved)["placer.counts"].tolist()
    assert result.training["weights"] == {"path": str(saved), "hash": read_weights(saved).hash}
    assert result.training["saved"]["hash"] == read_weights(tmp_path / "more").hash
    history = [(one["seed"], one["source"]) for one in result.training["trained_on"]]
    assert history == [(7, "weights"), (8, "weights"), (20, "run")]
    assert [one.seed for one in read_weights(tmp_path / "more").trained_on] == [7, 8, 20]


def test_weights_saved_after_a_scored_run_count_it_as_training(tmp_path):
    run(save_weights=tmp_path / "w")
    with pytest.raises(InputError, match="overlap the training, which was on all 2,000 requests of seed 0"):
        run(weights=tmp_path / "w")
    assert run(weights=tmp_path / "w", seed=1).status == "ok"


def test_a_stage_that_learns_while_frozen_fails(saved):
    assert run(weights=saved, frozen=True).training["frozen"]
    with pytest.raises(PolicyError, match="placer 'counter' changed its weights 'counts' in a frozen run"):
        run(weights=saved, frozen=True, **{"placer.cheats": True})


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1.0], "return a dict"), ({"a": np.array([np.nan])}, "with a NaN"), ({"a": np.array(["x"])}, "real numbers")],
)
def test_weights_must_be_numbers_by_name(weights, message):
    with pytest.raises(PolicyError, match=f"in training episode 1, placer 'counter' .*{message}"):
        run(type("Odd", (Counter,), {"weights": lambda self: weights}), train_episodes=1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"frozen": True}, "would leave policy 'lru' untrained"),
        ({"train_episodes": 3, "train_seed": 0, "seed": 2}, "seed 2 is scored"),
        ({"train_episodes": 1, "train_on": "warmup", "warmup": 0}, "no warm-up to train on"),
        ({"train_episodes": -1}, "train_episodes must be"),
        ({"weights": "nowhere"}, "cannot read the weights nowhere"),
    ],
)
def test_training_that_cannot_work_is_refused_before_any_is_done(settings, message):
    with pytest.raises(InputError, match=message):
        run(**settings)
    assert not Counter.built


def test_a_policy_without_weights_ignores_training_and_refuses_files(saved, tmp_path):
    result = cachebench.run("lru", train_episodes=2, frozen=True, **SMALL)
    assert result.metrics == cachebench.run("lru", **SMALL).metrics
    assert result.training is None and "The policy has no weights to train or freeze." in result.notes
    with pytest.raises(InputError, match=r"policy 'lru' has no weights.*placer 'counter'"):
        cachebench.run("lru", weights=saved, **SMALL)
    with pytest.raises(InputError, match="no weights to save"):
        cachebench.run("lru", save_weights=tmp_path / "w", **SMALL)


def test_weights_must_fit_the_stage_and_all_but_its_tunable_settings(saved):
    assert run(weights=saved, **{"placer.rate": 2}).status == "ok"
    with pytest.raises(InputError, match=r'trained with placer.flavour="plain", and this run has "hot"'):
        run(weights=saved, **{"placer.flavour": "hot"})
    with pytest.raises(InputError, match="no weights for predictor 'decay', only for placer 'counter'"):
        cachebench.run("decay", weights=saved, **SMALL)


def test_a_misfit_found_in_mid_run_is_bad_input(saved):
    class Late(Counter):
        def place(self, seen, forecast, scores):
            self.setup.weights.restore({"counts": np.zeros(5)})

    with pytest.raises(InputError, match=r"do not fit placer 'counter': 'counts' has shape \(2,\) in them, and \(5,\)"):
        run(Late, weights=saved)


def test_a_new_part_starts_fresh_and_the_run_names_it_and_the_part_that_is_gone(saved):
    class Rebuilt(Placer):
        def __init__(self, settings, setup):
            super().__init__(settings, setup)
            self.learned = setup.weights.restore({"table.rates": np.ones(3)}, new=True)

        def place(self, seen, forecast, scores):
            return Plan()

        def weights(self):
            return self.learned

    class Learning(Rebuilt):
        def place(self, seen, forecast, scores):
            self.learned["table.rates"] += 1
            return Plan()

    assert [note for note in run(Rebuilt, weights=saved, frozen=True).notes if "These parts" in note] == [
        "placer 'counter': These parts are not in the weights, and started fresh: table.",
        "placer 'counter': These parts are stored, and not used: counts.",
    ]
    assert not [note for note in run(weights=saved).notes if "These parts" in note]
    with pytest.raises(PolicyError, match=r"changed its weights 'table\.rates'"):
        run(Learning, weights=saved, frozen=True)


def test_saving_destroys_nothing(saved, tmp_path):
    (taken := tmp_path / "w.safetensors").write_text("mine")
    (tmp_path / "link").symlink_to(tmp_path / "nothing yet")
    for path in (taken, tmp_path / "link", tmp_path):
        with pytest.raises(InputError, match="never overwritten"):
            run(train_episodes=1, save_weights=path)
    assert not Counter.built
    path, _ = save_weights(read_weights(saved), taken)  # As if it had appeared during the training.
    assert (path.name, taken.read_text()) == ("w-2.safetensors", "mine")
    assert path.read_bytes() == saved.read_bytes()


def test_a_file_that_is_not_sound_is_refused(saved, tmp_path):
    data, path = saved.read_bytes(), tmp_path / "w"
    for content, message in [
        (b"", "cut off"),
        (data[:-3], "cut off"),
        (pickle.dumps({"counts": [1, 2]}), "Pickles are never read"),
        (data[:-1] + b"\1", "damaged or edited"),
        (data.replace(rb"\"seed\": 7", rb"\"seed\": 9"), "damaged or edited"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            read_weights(path)
    save_file({"placer.counts": np.zeros(2)}, path)
    with pytest.raises(InputError, match="does not say what it was trained on"):
        read_weights(path)


def test_the_command_line_saves_and_loads(tmp_path, capsys):
    path, words = tmp_path / "new" / "a=b,${c} #1", ["run", "policy=decay", "requests=1500", "items=100", "frozen=true"]
    runs = []
    for k, more in enumerate([["train_episodes=1", "--save-weights", str(path)], ["--weights", str(path)]]):
        assert main([*words, *more, "--json", "--out", str(tmp_path / str(k))]) == 0
        runs += json.loads(capsys.readouterr().out)["runs"]
    assert runs[0]["metrics"] == runs[1]["metrics"]
    assert runs[0]["training"]["saved"] == runs[1]["training"]["weights"]
