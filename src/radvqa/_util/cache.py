"""The user's private cache: one checksummed file per entry, so runs can share it without locks."""

import hashlib
import os
import shutil
import tempfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO

from platformdirs import user_cache_path

from radvqa._util.errors import RadvqaError
from radvqa._util.files import replacing

DEFAULT_LIMIT_GB = 10.0
ENCODER_PLACES = "weights"  # the one kind of entry that cannot be recomputed, so trimming and clearing spare it


def _place() -> Path:
    # A folder of our own, so that clearing it is safe wherever RADVQA_CACHE points.
    return Path(os.environ.get("RADVQA_CACHE") or user_cache_path("radvqa"), "radvqa-entries")


def folder() -> Path:
    entries = _place()
    with suppress(OSError):  # everything works without a cache, only slower
        entries.mkdir(mode=0o700, parents=True, exist_ok=True)
    return entries


def temporary_file() -> IO[bytes]:
    """A nameless file on the cache's disk if that can be written, since the system's folder is often in memory."""
    try:
        return tempfile.TemporaryFile(dir=folder())
    except OSError:
        return tempfile.TemporaryFile()


def limit() -> int:
    setting = os.environ.get("RADVQA_CACHE_GB", DEFAULT_LIMIT_GB)
    try:
        return int(float(setting) * 1e9)
    except ValueError:
        raise RadvqaError(f"RADVQA_CACHE_GB must be a number of gigabytes, not {setting!r}.") from None


class Cache:
    """The entries of one kind, such as one encoder's features."""

    def __init__(self, *kind: object) -> None:
        self._folder = _place() / hashlib.sha256(repr(kind).encode()).hexdigest()[:24]

    def __contains__(self, key: str) -> bool:
        return os.access(self._folder / key, os.R_OK)

    def get(self, key: str) -> bytes | None:
        """The entry, or None if it is absent or damaged."""
        path = self._folder / key
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        with suppress(OSError):  # a read-only cache still serves
            os.utime(path)
        value = stored[4:]
        return value if value and stored[:4] == _checksum(key, value) else None

    def put(self, key: str, value: bytes) -> None:
        # A full disk, or another run clearing the cache, costs only the entry.
        with suppress(OSError), replacing(folder() / self._folder.name / key, durable=False) as stream:
            stream.write(_checksum(key, value))
            stream.write(value)

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def _checksum(key: str, value: bytes) -> bytes:
    return zlib.crc32(value, zlib.crc32(key.encode())).to_bytes(4)


def _disposable_kinds() -> list[Path]:
    try:
        return [kind for kind in folder().iterdir() if kind.is_dir() and kind != Cache(ENCODER_PLACES)._folder]
    except OSError:
        return []


def _entries() -> list[tuple[float, int, Path]]:
    found = []
    for path in (path for kind in _disposable_kinds() for path in kind.glob("*")):
        with suppress(OSError):
            status = path.stat()
            found.append((status.st_mtime, status.st_size, path))
    return found


def size() -> int:
    return sum(length for _, length, _ in _entries())


def trim() -> None:
    """Drop the entries used longest ago until the rest fit the limit."""
    room = limit()
    for _, length, path in sorted(_entries(), reverse=True):
        room -= length
        if room < 0:
            with suppress(OSError):
                path.unlink()


def clear() -> None:
    for kind in _disposable_kinds():
        shutil.rmtree(kind)
