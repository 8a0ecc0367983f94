import gzip
import zipfile

import numpy as np
import pytest

from cachebench.errors import InputError

ROWS = [(2, 30, 4, 900_000_050), (1, 10, 5, 900_000_000), (2, 10, 1, 900_000_020)]


def ratings(separator, end="\n"):
    return "".join(separator.join(map(str, row)) + end for row in ROWS).encode()


def flags(*on):
    return "|".join(str(int(at in on)) for at in range(19))


FILMS_DAT = '10::"Café": a tale… (1990)::Comedy|Drama\n20::B (1991)::(no genres listed)\n30::C, The (1992)::Action\n'
LAYOUTS = {
    "latest": {
        "ratings.csv": b"userId,movieId,rating,timestamp\r\n" + ratings(",", "\r\n"),
        "movies.csv": 'movieId,title,genres\r\n10,"""Café""",Comedy|Drama\r\n20,B,(no genres listed)\r\n'
        '30,"C, The",Action\r\n'.encode(),
    },
    "100K": {
        "u.data": ratings("\t"),
        "u.item": f'10|"Café|01-Jan-1990||http://a|{flags(5, 8)}\n20|unknown||||{flags(0)}\n'
        f"30|C, The|01-Jan-1992||http://c|{flags(1)}\n".encode("latin-1"),
        "u.user": b"1|25|M|writer|85711\n2|50|F|artist|T8H1N\n",
    },
    "1M": {
        "ratings.dat": ratings("::"),
        "movies.dat": FILMS_DAT.encode("cp1252"),
        "users.dat": b"1::M::25::7::48067\n2::F::50::16::70072-1\n",
    },
    "10M": {"ratings.dat": ratings("::"), "movies.dat": FILMS_DAT.encode()},
}


def folder(root, files):
    root.mkdir(parents=True)
    for name, content in files.items():
        (root / name).write_bytes(content)
    return root


def archive(path, files, top=""):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in files.items():
            file.writestr(f"__MACOSX/{top}._{name}", b"\0\5\26\7")
            file.writestr(top + name, content)
    return path


PACKINGS = {
    "folder": lambda root, files: folder(root / "[m]*", files),
    "outer folder": lambda root, files: folder(root / "outer" / "ml", files).parent,
    "ratings file": lambda root, files: folder(root / "ml", files) / next(iter(files)),
    "zip": lambda root, files: archive(root / "ml.ZIP", files),
    "zip with a folder": lambda root, files: archive(root / "ml.zip", files, "ml/"),
}


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_in_every_packing(read, tmp_path, layout, packing):
    trace = read(PACKINGS[packing](tmp_path, LAYOUTS[layout]))
    assert list(zip(trace.user, trace.item, trace.rating, trace.time_s, strict=True)) == ROWS
    assert (trace.rating_top, trace.size_bytes, trace.items.published_s) == (5, None, None)
    assert len(trace.files) == (1 if "zip" in packing else len(LAYOUTS[layout]))

    assert trace.items.ids.tolist() == [10, 20, 30]
    assert trace.items.features.dtype == np.float32
    genres = [np.flatnonzero(row).tolist() for row in trace.items.features]
    assert genres == ([[5, 8], [0], [1]] if layout == "100K" else [[1, 2], [], [0]])
    if layout in ("100K", "1M"):
        assert trace.users.ids.tolist() == [1, 2]
        assert trace.users.features.tolist() == [[0.25, 0, 1, 0, 1], [0.5, 1, 0, 1, 0]]
    else:
        assert trace.users is None


def test_missing_features_are_noted(read, tmp_path):
    trace = read(folder(tmp_path / "a", {"u.data": ratings("\t")}))
    assert trace.items is None
    assert "There is no u.item" in trace.notes[-1]
    trace = read(folder(tmp_path / "b", LAYOUTS["10M"] | {"movies.dat": b"\n10::A::Drama\n"}))
    assert "1 are not in movies.dat" in trace.notes[-1]


def test_a_fold_is_read_when_the_format_is_named(read, tmp_path):
    root = folder(tmp_path / "ml", LAYOUTS["100K"] | {"u1.base": b"1\t20\t3\t900000000\n"})
    trace = read(root / "u1.base", format="movielens")
    assert (trace.item.tolist(), len(trace.users.ids)) == ([20], 2)


def test_another_table_called_ratings_is_a_table(table):
    assert table("user,item,rating\nann,x,9\n", name="ratings.csv", rating_top=10.0).rating_top == 10


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({"ratings.dat": b"1::10::5::900000000\n2::10::5\n"}, "ratings.dat, line 2: '2::10::5' has 3 fields, not 4"),
        ({"ratings.dat": b"1::10::7::900000000\n"}, "line 1: '7' in column 'rating' is above 5"),
        ({"ratings.dat": b"1::x::5::900000000\n"}, "line 1: 'x' in column 'movieId' is not a number"),
        ({"ratings.dat": b""}, "ratings.dat has no rows"),
        ({"movies.dat": b"10::A::Drama\n10::B::War\n"}, "movies.dat, line 2: '10' in column 'movieId' is listed twice"),
        ({"users.dat": b"1::25::M::7::48067\n"}, "users.dat, line 1: 'M' in column 'age' is not a number"),
        ({"u.data": ratings("\t")}, "holds both"),
    ],
)
def test_bad_files_are_refused(read, tmp_path, changed, expected):
    with pytest.raises(InputError, match=expected):
        read(folder(tmp_path / "ml", LAYOUTS["1M"] | changed))


def test_the_list_of_films_is_not_taken_for_a_trace(read, tmp_path):
    with pytest.raises(InputError, match="Give the folder"):
        read(folder(tmp_path / "ml", LAYOUTS["latest"]) / "movies.csv")


def test_bad_zips_are_refused(read, tmp_path):
    with pytest.raises(InputError, match="holds no MovieLens ratings"):
        read(archive(tmp_path / "other.zip", {"trace.csv": b"item\na\n"}))
    path = archive(tmp_path / "ml.zip", LAYOUTS["1M"])
    whole = path.read_bytes()
    at = whole.index(b"ratings.dat", whole.index(b"._ratings.dat") + 9) + 15
    for damaged in (b"", whole[:-40], whole[:at] + bytes(4) + whole[at + 4 :]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"ml\.zip is a damaged"):
            read(path)


def test_ratings_saved_again_or_compressed(table):
    rows = '"1"\t"7"\t"3"\t"881250949"\n"2"\t"8"\t"5"\t"881250950"\n'
    for content, name in (
        (rows, "u.data"),
        (rows.replace("\t", ";"), "u.data"),
        (rows.replace("\n", "\t\n"), "u.data"),
        (gzip.compress(rows.encode()), "u.data.gz"),
    ):
        trace = table(content, name=name)
        assert (trace.item.tolist(), trace.rating.tolist()) == ([7, 8], [3, 5])
