import gzip
import struct
import subprocess
import sys

import numpy as np
import pytest

NAME = "trace.oracleGeneral.bin"


def pack(*records):
    return b"".join(struct.pack("<IQIq", *record) for record in records)


RECORDS = pack((7, 2**64 - 1, 2**32 - 1, 3), (8, 5, 0, -1), (2**32 - 1, 2**64 - 1, 9, 2**63 - 1))


@pytest.mark.parametrize("name", [NAME, "no_suffix"])
def test_fields_are_read_only_views_of_the_records(table, name):
    trace = table(RECORDS, name=name)
    assert trace.time_s.tolist() == [7, 8, 2**32 - 1]
    assert trace.item.tolist() == [2**64 - 1, 5, 2**64 - 1]
    assert trace.size_bytes.tolist() == [2**32 - 1, 0, 9]
    assert trace.item.strides == (24,)
    assert not trace.item.flags.writeable


def test_next_accesses_left_at_zero_and_a_time_that_spells_gzip(table):
    assert table(pack((0x088B1F, 1, 10, 0), (0x088B20, 2, 10, 0)), name=NAME).item.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"", "is empty"),
        (RECORDS[:-5], "ends in mid-record: 2 records of 24 bytes and 19 bytes more"),
        (RECORDS[:5], "ends in mid-record"),
        (gzip.compress(RECORDS * 9, mtime=0)[:48], "is cut off"),
        (np.random.default_rng(0).bytes(2400), "is not oracleGeneral"),
        (np.arange(300, dtype="<i8").tobytes(), "is not oracleGeneral"),
        (bytes(240), "is not oracleGeneral"),
        (b"time,item\n1,abcdefghijk\n", "is not oracleGeneral"),
        (pack((1, 1, 1, -1)) * 2000 + bytes(240), "is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_other_bytes_are_refused(refusal, content, expected):
    assert f"{NAME} {expected}" in refusal(content, name=NAME)


def test_a_table_setting_is_not_ignored(refusal):
    assert "no setting 'time_unit'" in refusal(RECORDS, name=NAME, time_unit="ms")


def test_reading_imports_no_table_library(tmp_path):
    (tmp_path / NAME).write_bytes(RECORDS)
    script = f"""
import sys, pathlib
from cachebench.readers import builtin
from cachebench.config.schema import TraceSettings
path = pathlib.Path({NAME!r})
[one for one in builtin.cachebench_trace_formats() if one.claims(path)][0].read(path, TraceSettings())
assert not {{"polars", "duckdb"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
