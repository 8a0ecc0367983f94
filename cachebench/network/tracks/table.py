"""Finds the columns of a table of fixes, SUMO's or anyone's."""

from dataclasses import replace
from typing import Any

import polars as pl

from cachebench.errors import InputError
from cachebench.workload.formats import roles
from cachebench.workload.formats.column import Column, joined
from cachebench.workload.formats.tables import read_columns

SETTING = "scenario.tracks.columns"
_NAMES = {
    "id": (
        "vehicle_id veh_id taxi_id cab_id car_id bus_id driver_id device_id track_id trajectory_id user_id",
        "vehicle veh taxi cab car bus driver device track trip_id trip user uid name",
    ),
    "time": (f"timestep_time gps_time fix_time recorded_at {roles.NAMES['time'][0]}", "timestep date t"),
    "longitude": ("lon lng long gps_lon gps_longitude", ""),
    "latitude": ("lat gps_lat gps_latitude", ""),
    "x": ("vehicle_x x_m pos_x position_x easting", ""),
    "y": ("vehicle_y y_m pos_y position_y northing", ""),
    "speed": ("vehicle_speed", ""),
    "kind": ("vehicle_type", "mode type"),
    # SUMO's converter xml2csv puts persons in columns of their own.
    **{f"person_{role}": ("", "") for role in ("id", "x", "y", "speed")},
}


def vocabulary(named: dict[str, str]) -> roles.Vocabulary:
    return roles.Vocabulary(named, _NAMES, key="time", example="id,time,latitude,longitude", setting=SETTING)


def read_table(table: Any, named: dict[str, str]) -> tuple[dict[str, Column], list[str]]:
    """The roles id and time, either longitude and latitude or x and y, and maybe speed and kind."""
    columns, notes = read_columns(table, vocabulary(named), "mobility")
    persons = {role.removeprefix("person_"): columns.pop(role) for role in list(columns) if role.startswith("person_")}
    if {"id", "x", "y"} <= persons.keys():
        columns = _with_persons(columns, persons)
    elif "id" in persons and "id" not in columns:
        columns = {"kind": _all(columns["time"], "person")} | columns | persons
    source = columns["time"].source
    if "id" not in columns:
        raise InputError(f"{source}: no column says whose each fix is. Name it: {SETTING}.id=NAME.")
    pairs = [{"longitude", "latitude"}, {"x", "y"}][:: -1 if named.keys() & {"x", "y"} else 1]
    pair = next((pair for pair in pairs if pair <= columns.keys()), None)
    if pair is None:
        raise InputError(
            f"{source} has no pair of columns for a position. Name them: {SETTING}.longitude=NAME and .latitude=NAME, "
            "or .x and .y."
        )
    if "x" in pair and "longitude" in columns and "latitude" in columns:
        del columns["longitude"], columns["latitude"]
    if is_sumo(columns):
        # A step with nobody in it is a row with only a time.
        listed = columns["id"].cells.is_not_null() | columns["x"].cells.is_not_null()
        columns = {role: column.only(listed) for role, column in columns.items()}
        if not listed.any():
            raise InputError(f"{source} has no vehicle and no person. Run SUMO for longer.")
    return columns, notes


def is_sumo(columns: dict[str, Column]) -> bool:
    return "x" in columns and roles.plain(columns["time"].name) == "timesteptime"


def _all(like: Column, value: str | None) -> Column:
    return replace(like, cells=pl.repeat(value, len(like.cells), dtype=pl.String, eager=True))


def _with_persons(columns: dict[str, Column], persons: dict[str, Column]) -> dict[str, Column]:
    time = columns["time"]
    persons |= {"time": time, "kind": _all(time, "person")}
    parts = [persons]
    if {"id", "x", "y"} <= columns.keys():
        parts.insert(0, columns | {"kind": _all(time, "vehicle")})
    listed = [part["id"].cells.is_not_null() | part["x"].cells.is_not_null() for part in parts]
    return {
        role: joined(time.source, [part[role].only(rows) for part, rows in zip(parts, listed, strict=True)])
        for role in persons
        if role in parts[0]
    }
