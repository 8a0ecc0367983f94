"""The examples in the manual, run as they stand."""

import numpy as np
import torch

from tests.pages import python


def examples(page):
    found = []
    for code in python(page):
        exec(code, names := {"__name__": "__main__"})
        found.append(names)
    return found


def test_the_training_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    compared, own = examples("training.md")
    runs = {(one.label, one.seed): one for one in compared["comparison"].runs}
    assert runs["online", 1].training is None and runs["trained", 1].training["frozen"]
    assert runs["online", 1].metrics != runs["trained", 1].metrics
    assert len(own["result"].training["trained_on"]) == 2


def test_a_stable_baselines3_agent_trained_briefly_beats_a_random_one_on_unseen_seeds():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        (names,) = examples("gym.md")
    finally:
        torch.set_num_threads(threads)
    ppo, random = (
        np.array([one.metrics["utility"] for one in names["comparison"].runs if one.label == label])
        for label in ("ppo", "random")
    )
    assert len(ppo) == 5 and (ppo > random).sum() >= 4 and (ppo - random).mean() > 0.01
