import numpy as np
import pytest

from cachebench.jit import kernel
from cachebench_classic import bit_tree


@kernel
def toggled(trees, table, number, present):
    if present:
        bit_tree.discard(trees[0], table, number)
    else:
        bit_tree.add(trees[0], table, number)
    return bit_tree.highest(trees[0], table)


@pytest.mark.parametrize("numbers", [2, 64, 65, 4096, 4097, 300_000])
def test_it_finds_the_highest_of_a_set(numbers):
    trees, rng, plain = np.zeros(1, bit_tree.TREE), np.random.default_rng(numbers), set()
    table = np.zeros(bit_tree.lay_out(trees.view(np.recarray)[0], numbers, start=3), [("word", np.int64)])
    near = np.clip(np.add.outer([*rng.integers(numbers, size=3), numbers], [-64, -1, 0, 1]), 1, numbers - 1)
    for number in [0, *rng.choice(near.ravel(), 500).tolist()]:
        highest = toggled(trees, table, number, number in plain)
        plain ^= {number}
        assert highest == max(plain)
    assert not table["word"][:3].any()
