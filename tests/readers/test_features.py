import numpy as np
import pytest

from cachebench.errors import InputError
from cachebench.experiments.input_hash import hash_input
from cachebench.workload.trace import Trace


@pytest.fixture
def featured(tmp_path, table):
    def featured(features, trace="item\n10\n010\n8\n10\n", **settings):
        (tmp_path / "features.csv").write_text(features)
        return table(trace, features=tmp_path / "features.csv", **settings)

    return featured


def by_request(trace):
    rows = dict(zip(trace.items.ids.tolist(), trace.items.features.tolist(), strict=True))
    return [rows[code] for code in trace.item.tolist()]


def test_features_join_by_the_ids_as_spelt(featured):
    trace = featured("item,genres,year,score\n010,Drama|comedy,2000,0.5\n10,Comedy,1990,\n7,,1995,1\n")
    assert by_request(trace) == [[1, 0, 0.75, 0], [1, 1, 0.5, 1], [0, 0, 0, 0], [1, 0, 0.75, 0]]
    assert "Of 3 items, 1 are not in the feature table and have no features." in trace.notes


def test_numeric_ids_on_one_side_only(featured, read):
    assert by_request(featured("id,x\n08,0.25\n8,0.5\n", "item\n8\n")) == [[0.5]]
    assert by_request(featured("id,x\n8,0.5\n", "item\n08\n8\n")) == [[0], [0.5]]
    vectors = {"item": [6, 5], "vector": np.array([[0, 2], [-4, 1]])}
    assert by_request(read(Trace([5, 6]), vectors)) == [[-1, 0.25], [0, 0.5]]


def test_accents_make_one_label_however_they_are_composed(featured):
    assert by_request(featured("item,genre\n10,com\u00e9die\n8,Come\u0301die\n")) == [[1], [0], [1], [1]]
    assert by_request(featured("item,x\ncafe\u0301,1\n", "item\ncaf\u00e9\n")) == [[1]]


def test_the_order_of_the_columns_makes_no_difference(featured):
    assert (
        by_request(featured("item,a,b\n8,1,\u22120.5\n"))[2]
        == by_request(featured("b,item,a\n-0.5,8,1\n"))[2]
        == [1, -0.5]
    )


def test_titles_and_row_numbers_are_no_features(featured):
    trace = featured(",item,title,x\n" + "".join(f"{n},{n},Film {n},0.5\n" for n in range(20)))
    assert trace.items.features.shape[1] == 1
    assert any("not used" in note and "'title'" in note for note in trace.notes)


def test_the_column_of_ids_can_be_named(featured):
    assert by_request(featured("asset,x\na,1\n", "asset\na\n", columns={"item": "asset"})) == [[1]]
    assert by_request(featured("sku,x\na,1\n", "item\na\n", feature_columns={"item": "sku"})) == [[1]]


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ("sku,x\n10,1\n", "feature_columns.item=NAME"),
        ("item,x\n10,1\n10,2\n", "line 3: '10' in column 'item' is listed twice"),
        ("item,x\nf10,1\n", "its ids are like 'f10', and the trace's are like '10'"),
        ("item,x\n10,1\n8,2\n7,many\n", "line 4: 'many' in column 'x' is not a number"),
        ("item\n10\n", "no column of numbers or of shared labels"),
    ],
)
def test_bad_features(featured, features, expected):
    with pytest.raises(InputError, match=expected):
        featured(features)


def test_features_are_part_of_the_hash(featured, table, read):
    hashes = [hash_input(featured(f"item,x\n10,{x}\n")) for x in (0, 1)]
    hashes += [hash_input(table("item\n10\n", features={"item": [10], "x": [x]})) for x in (0, 1)]
    hashes += [hash_input(read([10, 8], {"item": [10], "x": [x]})) for x in (0, 1)]
    assert len(set(hashes)) == 6


def test_columns_about_demand_are_features_only_on_request(featured):
    table = "Unnamed: 0,item,x,viewCount,avg_rating\n0,10,0.5,900,4\n1,8,0.25,100,2\n"
    trace = featured(table, "item\n10\n8\n")
    assert by_request(trace) == [[0.5], [0.25]]
    assert any("later demand: 'viewCount', 'avg_rating'" in note for note in trace.notes)
    assert by_request(featured(table, "item\n10\n8\n", feature_columns={"use": ["view_count"]})) == [[1], [0]]
    with pytest.raises(InputError, match="Did you mean 'viewCount'"):
        featured(table, feature_columns={"use": "viewCont"})


def test_a_column_that_counts_the_traces_requests_is_refused(read):
    counts = np.random.default_rng(0).integers(1, 30, 50)
    trace, table = {"item": np.repeat(np.arange(50), counts)}, {"item": np.arange(50), "x": np.arange(50) % 7}
    assert read(trace, table).items.features.shape == (50, 1)
    with pytest.raises(InputError, match="'score' ranks the items as their requests"):
        read(trace, table | {"score": np.log(counts)})
    assert read(trace, table | {"score": counts}, feature_columns={"use": ["x"]}).items.features.shape == (50, 1)


def test_other_ids_are_labels_and_no_amounts(featured):
    table = "item,imdbId,category_id\n" + "".join(f"{n},{9000 + n},{n % 3}\n" for n in range(20))
    assert by_request(featured(table, "item\n3\n5\n")) == [[1, 0, 0], [0, 0, 1]]


def test_the_mean_of_huge_features_does_not_overflow(read):
    trace = read([1, 2, 3, 4], {"item": [1, 2, 3, 4], "x": [1.5e308, 1.5e308, 0, None]})
    assert trace.items.features[:, 0].tolist() == pytest.approx([1, 1, 0, 2 / 3])
