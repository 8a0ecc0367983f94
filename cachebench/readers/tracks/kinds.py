"""Tells vehicles, persons and SUMO's containers apart in a table of fixes."""

from dataclasses import replace

import polars as pl

from cachebench.errors import InputError
from cachebench.readers.tables.column import Column
from cachebench.readers.traces.filters import wildcard

_ON_FOOT = ["person", "pedestrian", "walk", "walking", "foot", "default_pedtype"]
# A SUMO type can have any name. These are its default types, and names made from its classes of vehicles.
_PERSON_TYPE = r"(?i)(^|[^a-z])(ped|pedtype|pedestrian|person|walk|walking|foot)([^a-z]|$)"
_CONTAINER_TYPE = r"(?i)^(default_)?container(type)?[^a-z]*$"
_VEHICLE_TYPE = (
    r"(?i)(^|[^a-z])(veh|vehicle|(veh|bike|taxi|rail)type|passenger|car|taxi|bus|coach|truck|trailer|delivery"
    r"|motorcycle|moped|bicycle|bike|tram|rail)([^a-z]|$)"
)


def filled(column: Column) -> pl.Series:
    return column.text.str.strip_chars().fill_null("") != ""


def on_foot(kind: Column) -> pl.Series:
    return kind.text.str.strip_chars().str.to_lowercase().is_in(_ON_FOOT).fill_null(False)


def with_named_persons(columns: dict[str, Column], persons: list[str]) -> dict[str, Column]:
    """Returns the columns with a new `kind`, in which exactly the rows with one of these ids or types are persons."""
    return _with_kinds(columns, _named(columns, persons))


def with_sumo_kinds(columns: dict[str, Column], persons: list[str] | None, notes: list[str]) -> dict[str, Column]:
    """Classifies the rows of SUMO's own CSV or Parquet, which mix vehicles, persons and containers.

    Returns the columns with a `kind`, and without the containers. A vehicle is on a lane, and a person or a container
    is only on a road edge. A mesoscopic run has no lanes, so there the type alone decides.
    """
    no_rows = pl.repeat(False, len(columns["id"].cells), eager=True)
    on_lane = filled(columns["lane"]) if "lane" in columns else no_rows
    off_lane = ~on_lane if on_lane.any() else no_rows
    if "edge" in columns:
        off_lane &= filled(columns["edge"])
    # On a road with lanes, the type only has to tell a person from a container.
    undecided = off_lane if on_lane.any() else ~no_rows

    def typed(pattern: str) -> pl.Series:
        return _fits(columns["kind"], pattern) & undecided if "kind" in columns else no_rows

    if persons is None:
        walks, containers = typed(_PERSON_TYPE), typed(_CONTAINER_TYPE)
        unclear = undecided & ~walks & ~containers & (off_lane | ~typed(_VEHICLE_TYPE))
        columns["id"].refuse(
            unclear,
            f"could be a {'container' if on_lane.any() else 'vehicle'} or a person, which SUMO lists alike. Give the "
            "persons' ids or types, as in \"scenario.tracks.persons=['ped*']\", or say that there are none: "
            "'scenario.tracks.persons=[]'. SUMO's XML needs neither.",
        )
    else:
        walks = _named(columns, persons) & undecided
        containers = (off_lane | typed(_CONTAINER_TYPE)) & ~walks
    if containers.any():
        notes.append(f"Rows of containers left out: {containers.sum():,}.")
    return {role: column.only(~containers) for role, column in _with_kinds(columns, walks).items()}


def _fits(column: Column, pattern: str) -> pl.Series:
    return column.text.str.strip_chars().str.contains(pattern).fill_null(False)


def _named(columns: dict[str, Column], names: list[str]) -> pl.Series:
    found = pl.repeat(False, len(columns["id"].cells), eager=True)
    for name in names:
        pattern = f"^{wildcard(name)}$"
        matching = _fits(columns["id"], pattern) | _fits(columns.get("kind", columns["id"]), pattern)
        if not matching.any():
            raise InputError(f"{columns['id'].source}: scenario.tracks.persons: no id or type is like {name!r}.")
        found |= matching
    return found


def _with_kinds(columns: dict[str, Column], walks: pl.Series) -> dict[str, Column]:
    return columns | {"kind": replace(columns["id"], cells=walks.replace_strict({True: "person", False: "vehicle"}))}
