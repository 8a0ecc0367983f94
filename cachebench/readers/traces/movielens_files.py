"""Finds the files of a MovieLens data set in a folder, in a zip, or beside its ratings."""

import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from cachebench.errors import InputError
from cachebench.readers.files import compression
from cachebench.workload.memory_limits import check_length


@dataclass(frozen=True)
class Layout:
    name: str
    ratings: str
    films: str
    users: str | None


LATEST = Layout("CSV", "ratings.csv", "movies.csv", None)
ML_100K = Layout("100K", "u.data", "u.item", "u.user")
ML_1M = Layout("1M or 10M", "ratings.dat", "movies.dat", "users.dat")
_LAYOUTS = {layout.ratings: layout for layout in (LATEST, ML_100K, ML_1M)}
# For format=movielens on ratings under another name, such as the fold u1.base.
_BY_SUFFIX = {".csv": LATEST, ".data": ML_100K, ".base": ML_100K, ".test": ML_100K, ".dat": ML_1M}
# These files have a column of ids, so they could be mistaken for a trace.
_NOT_RATINGS = {"movies.csv", "links.csv", "u.item", "u.user", "movies.dat", "users.dat"}


@dataclass(frozen=True)
class Member:
    source: str
    data: bytes


@dataclass(frozen=True)
class DataSet:
    layout: Layout
    ratings: Member
    films: Member | None
    users: Member | None
    files: tuple[Path, ...]


def claims(path: Path) -> bool:
    if path.is_dir():
        return bool(_ratings_in(path))
    name = _name(path)
    if not path.is_file():
        return False
    if name in _NOT_RATINGS:
        return bool(_ratings_in(path.parent))
    if name == LATEST.ratings:
        # An unrelated table may also be called ratings.csv, and its ids need not be numbers.
        return LATEST.films in _listing(path.parent) and _has_movielens_header(path)
    return name in _LAYOUTS or name.endswith(".zip")


def load(path: Path) -> DataSet:
    if path.is_dir():
        return _load_beside(_only_ratings_file(path, _ratings_in(path)))
    if path.suffix.lower() == ".zip":
        try:
            return _load_zip(path)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f"{path} is a damaged, cut-off or locked zip ({error}). Download it again.") from None
    if _name(path) in _NOT_RATINGS or Path(_name(path)).suffix not in _BY_SUFFIX:
        raise InputError(
            f"{path} is not MovieLens's file of ratings. Give the folder that holds {_ratings_names()}, "
            "or read this file as a table of requests with format=table."
        )
    return _load_beside(path)


def _name(path: Path) -> str:
    return compression.plain_name(path).name.lower()


def _ratings_names() -> str:
    return "ratings.csv, u.data or ratings.dat"


def _has_movielens_header(path: Path) -> bool:
    head = compression.head(path, 4096).lower().translate(None, b" _")
    return all(name in head for name in (b"userid", b"movieid", b"rating", b"timestamp"))


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _listing(folder: Path) -> dict[str, Path]:
    return {_name(entry): entry for entry in sorted(folder.iterdir(), reverse=True) if not _is_hidden(entry.name)}


def _ratings_in(folder: Path) -> list[Path]:
    entries = list(_listing(folder).values())
    # Unpacking a zip into a folder of its own leaves the data one level down.
    if len(entries) == 1 and entries[0].is_dir():
        entries = list(_listing(entries[0]).values())
    return sorted(entry for entry in entries if _name(entry) in _LAYOUTS and entry.is_file())


def _only_ratings_file(path: Path, found: list[Path]) -> Path:
    if not found:
        raise InputError(f"{path} holds no MovieLens ratings ({_ratings_names()}). Give the path of one trace file.")
    if len(found) > 1:
        raise InputError(f"{path} holds both {found[0]} and {found[1]}. Give the path of one, unpacked.")
    return found[0]


def _load_beside(ratings: Path) -> DataSet:
    layout, listing = _BY_SUFFIX[Path(_name(ratings)).suffix], _listing(ratings.parent)
    others = [listing.get(name or "") for name in (layout.films, layout.users)]
    films, users = (Member(str(file), compression.read_bytes(file)) if file else None for file in others)
    return DataSet(
        layout, Member(str(ratings), compression.read_bytes(ratings)), films, users, (ratings, *filter(None, others))
    )


def _load_zip(path: Path) -> DataSet:
    with zipfile.ZipFile(path) as archive:
        # Some Windows tools write backslashes.
        names = {PurePosixPath(name.replace("\\", "/").lower()): name for name in archive.namelist()}
        found = [inner for inner in names if inner.name in _LAYOUTS and "__macosx" not in inner.parts]
        _only_ratings_file(path, [Path(names[inner]) for inner in found])
        layout = _LAYOUTS[found[0].name]

        def member(name: str | None) -> Member | None:
            stored = names.get(found[0].with_name(name)) if name else None
            if not stored:
                return None
            check_length(path, archive.getinfo(stored).file_size, "expands to more than")
            return Member(f"{path}/{stored}", archive.read(stored))

        ratings = member(layout.ratings)
        assert ratings is not None
        return DataSet(layout, ratings, member(layout.films), member(layout.users), (path,))
