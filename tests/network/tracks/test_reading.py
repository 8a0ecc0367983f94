import gzip
import io
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

from cachebench import InputError
from cachebench.config.scenario import TrackSettings
from cachebench.network.tracks.plane import Plane
from cachebench.readers.tracks import reading

XML = """<?xml version="1.0" encoding="UTF-8"?>
<!-- <vehicle id="in a comment" x="0" y="0"/> -->
<fcd-export>
  <timestep time="0.00"/>
  <timestep time="1.00">
    <person id="a" x="5.00" y="6.00" type="old" speed="1.00" edge="e"/>
  </timestep>
  <timestep time="2.00">
    <vehicle id="a" x="10.00" y="1.125" type="car" speed="10.00" lane="e_0"/>
    <person id="a" x="6.00" y="6.00" type="old" speed="1.00" edge="e"/>
    <container id="box" x="7.00" y="7.00"/>
  </timestep>
  <timestep time="3.00">
    <vehicle id="a" x="20.00" y="1.125" type="car" speed="10.00" lane="e_0"/>
  </timestep>
</fcd-export>
"""
ROWS = (
    "0.00;;;;;;;\n1.00;a;5;6;ped;1;;e\n2.00;a;10;1.125;car;10;e_0;\n2.00;a;6;6;ped;1;;e\n3.00;a;20;1.125;car;10;e_0;\n"
)
NAMES = ("id", "x", "y", "type", "speed", "lane", "edge")
CONVERTED = """timestep_time;vehicle_id;vehicle_speed;vehicle_x;vehicle_y;person_id;person_speed;person_x;person_y
0.00;;;;;;;;
1.00;;;;;a;1;5;6
2.00;a;10;10;1.125;;;;
2.00;;;;;a;1;6;6
3.00;a;10;20;1.125;;;;
"""
SUMO = {
    "xml": XML.encode(),
    "xml with a BOM and CRLF": b"\xef\xbb\xbf" + XML.replace("\n", "\r\n").encode(),
    "gzip": gzip.compress(XML.encode()),
    "clock": XML.replace('time="', 'time="00:00:0').encode(),
    "csv": (";".join(["timestep_time", *(f"vehicle_{name}" for name in NAMES)]) + "\n" + ROWS).encode(),
    "csv named after a person": (";".join(["timestep_time", *(f"person_{n}" for n in NAMES)]) + "\n" + ROWS).encode(),
    "csv with plain names": (";".join(["time", *NAMES]) + "\n" + ROWS).encode(),
    "csv with spaces": ("; ".join(["time", *NAMES]) + "\n" + ROWS.replace(";", "; ")).encode(),
    "xml2csv": CONVERTED.encode(),
}
GPS = """taxi_id,timestamp,lat,lon
7,1700000000,52.501,13.401
7,1700000030,52.502,13.401
10,1700000010,52.501,13.402
7,1700000900,52.503,13.403
"""


@pytest.fixture
def read(tmp_path):
    def read(content, **settings):
        (path := tmp_path / "tracks").write_bytes(content if isinstance(content, bytes) else content.encode())
        return reading.read_tracks(path, TrackSettings(**settings))

    return read


def rows(fixes):
    who = zip(fixes.names[fixes.track], fixes.is_person[fixes.track], strict=True)
    return [(*one, t, *xy) for one, t, xy in zip(who, fixes.time_s, fixes.xy.tolist(), strict=True)]


@pytest.mark.parametrize("form", SUMO)
def test_each_form_of_sumos_output_gives_the_same_vehicles_and_persons(read, form):
    fixes = read(SUMO[form])
    assert rows(fixes) == [
        ("a", False, 2, 10, 1.125),
        ("a", False, 3, 20, 1.125),
        ("a", True, 1, 5, 6),
        ("a", True, 2, 6, 6),
    ]
    assert fixes.simulated and fixes.plane is None


def test_a_table_gives_the_same_in_any_order_and_spelling(read):
    header, *lines = GPS.splitlines()
    clean, frame = rows(read(GPS)), pl.read_csv(io.StringIO(GPS))
    assert [(name, t - 1.7e9) for name, _, t, *_ in clean] == [("10", 10), ("7", 0), ("7", 30), ("7", 900)]
    assert rows(read("\n".join([header, *lines[::-1], lines[0]]))) == clean
    assert rows(read("Taxis\r\n\r\n" + GPS.upper().replace(",", ";").replace(".", ",").replace("\n", "\r\n"))) == clean
    assert rows(read(GPS.replace("taxi_id", "plate"), columns={"id": "plate"})) == clean
    assert rows(read(frame.write_ndjson())) == clean
    dated = frame.with_columns(timestamp=pl.Series([datetime.fromtimestamp(t, UTC) for t in frame["timestamp"]]))
    assert rows(read(dated.write_csv())) == clean
    for table in (dated, pd.read_csv(io.StringIO(GPS)), frame.to_dict(as_series=False)):
        assert rows(reading.read_tracks(table, TrackSettings())) == clean


def test_bad_fixes_are_skipped_and_counted(read):
    steady = "".join(f"1,{t},52.5,13.4\n" for t in range(200))
    fixes = read("id,time,lat,lon\n" + steady + "1,300,,\n1,301,0,0\n1,302,-33.9,18.4\n1,5,52.5001,13.4\n")
    assert len(fixes.track) == 200 and np.abs(fixes.xy).max() < 1e-6
    skipped = [note for note in fixes.notes if "skipped" in note]
    assert [note.split()[:3] for note in skipped] == [
        ["1", "fixes", word] for word in ("have", "are", "stray", "repeat")
    ]


START = 1_650_000_000
FLEET = "id,time,lat,lon\n" + "".join(
    f"c{car},{START + 10 * step},{48.1 + car / 500},{11.5 + step / 1000}\n" for car in range(4) for step in range(40)
)


@pytest.mark.parametrize(
    ("strays", "reason"),
    [
        ([("c0", -START, 11.5)], "are long before"),
        ([("c1", -86_400, 11.5), ("c1", 86_400, 11.5), ("new", -START, 11.5)], "are long before"),
        ([(f"c{car}", -3600, 11.5) for car in range(4)], "are long before"),
        ([("c2", 201, 15.0)], "would take a speed"),
        ([("c2", 200, 9.0)], "would take a speed"),
        ([("c0", -5, 11.7), ("c3", 395, 11.7)], "would take a speed"),
        ([("c1", 21, 12.5), ("c1", 22, 12.5), ("c1", 23, 10.0)], "would take a speed"),
        ([("c0", after_s - 86_400, 11.5) for after_s in range(0, 60, 10)], "are long before"),
        ([("new", 200, 15.0)], "lie alone"),
    ],
    ids=[
        "time 0",
        "both ends",
        "each track",
        "jump",
        "at a true time",
        "first and last",
        "several",
        "early run",
        "own id",
    ],
)
def test_a_stray_fix_is_counted_and_changes_nothing(read, strays, reason):
    fixes = read(FLEET + "".join(f"{name},{START + after_s},48.1,{lon}\n" for name, after_s, lon in strays))
    assert rows(fixes) == rows(read(FLEET))
    assert any(note.startswith(f"{len(strays)} fixes {reason}") for note in fixes.notes)


def test_a_fix_a_day_early_is_skipped_in_a_week_of_tracks_but_a_short_first_trip_is_not(read):
    week = "id,time,x,y\n" + "".join(f"a,{START + 60 * step},500,0\n" for step in range(10_000))
    assert len(read(week + f"a,{START - 86_400},500,0\n").track) == 10_000
    assert len(read(week + f"a,{START - 86_400},500,0\na,{START - 86_340},500,0\n").track) == 10_002


def test_a_track_that_goes_on_elsewhere_and_sumos_teleports_are_kept(read):
    moved = "".join(f"a,{t},{500 if t < 100 else 90_000},0\n" for t in range(140))
    assert len(read("id,time,x,y\n" + moved).track) == 140
    teleported = "".join(f"{t};a;{500 if t < 99 else 90_000};0;e_0\n" for t in range(100))
    assert len(read("timestep_time;vehicle_id;vehicle_x;vehicle_y;vehicle_lane\n" + teleported).track) == 100


def sumo_csv(names, *lines, prefix="vehicle"):
    header = ";".join(["timestep_time", *(f"{prefix}_{name}" for name in f"x y id {names}".split())])
    return "\n".join([header, *(f"0.00;500;0;{line}" for line in lines)])


def kinds(fixes):
    return "".join(fixes.names[~fixes.is_person]), "".join(fixes.names[fixes.is_person])


@pytest.mark.parametrize("prefix", ["vehicle", "person"])
@pytest.mark.parametrize(
    ("names", "lines"),
    [
        ("type lane edge", ["v;t1;e_0;", "w;DEFAULT_PEDTYPE;;e", "b;DEFAULT_CONTAINERTYPE;;e"]),
        ("type lane edge", ["v;DEFAULT_VEHTYPE;;e", "w;slow_ped;;e", "b;container2;;e"]),
        ("type", ["v;moped", "w;pedestrian"]),
    ],
    ids=["lanes", "mesoscopic", "only types"],
)
def test_sumos_shared_columns_are_told_apart_by_lanes_and_types(read, names, lines, prefix):
    assert kinds(read(sumo_csv(names, *lines, prefix=prefix))) == ("v", "w")


@pytest.mark.parametrize("prefix", ["vehicle", "person"])
@pytest.mark.parametrize(
    ("names", "lines", "persons", "expected"),
    [
        ("", ["v", "w1", "w2"], ["w*"], ("v", "w1w2")),
        ("speed", ["v;9", "w;1"], [], ("vw", "")),
        ("type lane edge", ["v;t1;;e", "w;t2;;e"], ["t2"], ("v", "w")),
        ("type lane edge", ["v;t1;e_0;", "w;t2;;e", "b;t3;;e"], ["t2"], ("v", "w")),
        ("lane", ["v;e_0", "b;"], [], ("v", "")),
    ],
)
def test_where_sumos_table_does_not_say_who_walks_the_user_does(read, names, lines, persons, expected, prefix):
    table = sumo_csv(names, *lines, prefix=prefix)
    with pytest.raises(InputError, match=r"or a person.*scenario\.tracks\.persons="):
        read(table)
    assert kinds(read(table, persons=persons)) == expected


def test_persons_can_be_named_in_any_table(read):
    assert kinds(read(GPS, persons=["7"])) == ("10", "7")
    with pytest.raises(InputError, match="no id or type is like '8'"):
        read(GPS, persons=["8"])


@pytest.mark.parametrize(
    ("first", "second", "metres"),
    [
        ((0, 0), (0.1, 0), 11_131.95),  # A degree of the equator is 111,319.5 m,
        ((0, 44.95), (0, 45.05), 11_113.2),  # and one of latitude is 111,132 m at 45 degrees.
        ((179.95, 60), (-179.95, 60), 5580.0),
    ],
)
def test_degrees_become_the_right_metres(first, second, metres):
    degrees = np.array([first, second], float)
    xy, near = Plane.centred_on(degrees).project(degrees)
    assert near.all() and xy[1] - xy[0] == approx([0, metres] if first[0] == second[0] else [metres, 0], abs=0.5)


def test_the_speeds_tell_degrees_in_x_and_y_from_metres(read):
    table = "id,time,x,y,speed\n1,0,13.4,52.5,{0}\n1,10,13.4,52.501,{0}\n"
    assert np.ptp(read(table.format(11)).xy[:, 1]) == approx(111.3, abs=0.1)
    assert np.ptp(read(table.format(0.0001)).xy[:, 1]) == approx(0.001)
    assert (
        read(table.format(""), coordinates="degrees").plane and not read(table.format(""), coordinates="metres").plane
    )


BOMB = '<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><fcd-export>&b;</fcd-export>'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (XML[:-40], "cut off at line 14"),
        (gzip.compress(XML.encode())[:-30], "cut off"),
        (XML.replace("</timestep>", "</step>", 1), "line 7: this is not well-formed"),
        (XML.replace('x="10.00"', 'x="east"'), "line 9: 'east' in column 'x' is not a number\\. "),
        (XML.replace(' time="2.00"', ""), "line 9: '' in column 'time' is not a time"),
        (XML.replace(" x=", " u="), "all the fixes have no position"),
        (XML.replace("UTF-8", "nonsense"), "encoding"),
        (BOMB, "DOCTYPE"),
        ("<fcd-export>" + "<a>" * 100, "nested"),
        ("<routes/>", "this is <routes>"),
        ('<fcd-export><timestep time="0"/></fcd-export>', "no vehicle and no person"),
        ("time,item\n1,a\n", "scenario.tracks.columns.id=NAME"),
        ("id,time,lat\n1,0,5\n", "no pair of columns"),
        ("id,time,x,y\n1,0,13.4,52.5\n", "scenario.tracks.coordinates=degrees"),
        ("id,time,lat,lon\n1,0,116.4,39.9\n", "line 2: '116.4' in column 'lat' is no latitude"),
        ("id,time,lat,lon\n1,0,52,13\n2,0,40,-74\n3,0,52,13\n", "line 3: .* Keep to one region"),
        ("id,time,x,y\n1,0,1e300,0\n", "million kilometres"),
        ("id,time,x,y\n1,40000,500,0\n", "scenario.tracks.time_unit=s or scenario.tracks.time_unit=d"),
        ("id,time,x,y\n1,0,500,0\n1,,500,0\n", r"line 3: .* delete the row\.$"),
        ("id,time,x,y\n" + "".join(f"1,2024-01-31,{x},500\n" for x in range(20)), "several places of one track"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_a_bad_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_too_many_fixes_are_refused(read, monkeypatch):
    monkeypatch.setattr(reading, "MAX_FIXES", 3)
    with pytest.raises(InputError, match="4 fixes, and the limit is 3"):
        read(XML)


def test_the_real_files_agree(data):
    xml, csv, geo = (
        reading.read_tracks(data / "sumo" / f"fcd_120s{end}", TrackSettings())
        for end in (".xml.gz", ".csv", "_geo.xml.gz")
    )
    assert rows(xml) == rows(csv) and (geo.track == xml.track).all() and geo.plane
    # SUMO's own projection is turned by about a degree against ours, so only distances agree.
    ours, theirs = (np.linalg.norm(fixes.xy - fixes.xy[0], axis=1) for fixes in (geo, xml))
    assert ours == approx(theirs, abs=1)
    whole = reading.read_tracks(data / "sumo/fcd.xml.gz", TrackSettings())
    assert (len(whole.names), len(np.unique(whole.time_s))) == (1829, 500)
