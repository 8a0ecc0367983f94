"""Opens a file that may be compressed. The codec is detected from the first bytes, and not from the file's name."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from cachebench.errors import InputError
from cachebench.workload.memory_limits import check_length

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Traces are often compressed with `zstd --long`, whose large window the decoder refuses by default.
_ZSTD_OPTIONS: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 31}
_CODECS: dict[str, tuple[bytes, Callable[[BinaryIO], Any]]] = {
    "gzip": (rb"\x1f\x8b\x08", gzip.open),
    "zstd": (rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", lambda raw: zstd.open(raw, options=_ZSTD_OPTIONS)),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
    "bzip2": (rb"BZh[1-9]1AY&SY", bz2.open),
}
_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".xz", ".bz2")
HEAD_BYTES = 1 << 16
_CHUNK = 1 << 22
# After this many decompressed bytes, the compression ratio so far is used to estimate the full size.
_SAMPLE = 1 << 28


def plain_name(path: Path) -> Path:
    """The path without a suffix such as `.gz`."""
    return path.with_suffix("") if path.suffix.lower() in _SUFFIXES else path


def codec(path: Path) -> str | None:
    """Returns the name of a file's compression codec, or None if it is not compressed."""
    if not path.is_file():
        problem = "is a folder" if path.is_dir() else "is not a regular file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. Give the path of a file.")
    with path.open("rb") as raw:
        start = raw.read(16)
    return next((name for name, (signature, _) in _CODECS.items() if re.match(signature, start)), None)


@contextmanager
def _streams(path: Path) -> Iterator[tuple[BinaryIO, BinaryIO]]:
    name = codec(path)
    with path.open("rb") as raw:
        if name is None:
            yield raw, raw
            return
        try:
            with _CODECS[name][1](raw) as stream:
                yield raw, stream
        except EOFError:
            raise InputError(f"{path} is cut off: its {name} data ends early. Copy or download it again.") from None
        except (OSError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
            raise InputError(f"{path} is damaged {name} data ({error}). Copy or download it again.") from None


def head(path: Path, length: int = HEAD_BYTES) -> bytes:
    """Returns the first bytes of the decompressed content."""
    with _streams(path) as (_, stream):
        return stream.read(length)


def chunks(path: Path) -> Iterator[bytes]:
    """Yields the decompressed content in chunks. Raises `InputError` if it is truncated, damaged or too large."""
    with _streams(path) as (raw, stream):
        stored, done = path.stat().st_size, 0
        check_length(path, stored)
        while chunk := stream.read(_CHUNK):
            done += len(chunk)
            # The estimate is halved, because the rest of the file may be less compressible.
            estimated = done * stored / raw.tell() / 2 if done >= _SAMPLE else 0
            check_length(path, max(done, estimated), "expands to more than")
            yield chunk


def read_bytes(path: Path) -> bytes:
    """Returns the whole decompressed content. Raises the same errors as `chunks`."""
    if codec(path) is None:
        check_length(path, path.stat().st_size)
        return path.read_bytes()
    content = io.BytesIO()
    content.writelines(chunks(path))
    return content.getvalue()
