"""Packs files into a zip that says nothing of when, where or by whom it was made."""

import io
import shutil
import zipfile
import zlib
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from dsim_traces.errors import InputError
from dsim_traces.output import write_whole
from dsim_traces.unpacking_limits import ALLOWANCE_MARKS, UnpackingLimit

_CHUNK_BYTES = 1 << 18
_STEP_START = b'{"hash":'
_UNIX = 3
_PLAIN_FILE = 0o100644


def packed_size(path: Path, most_bytes: int) -> int:
    """What the file takes in the zip. Counting stops once it is past `most_bytes`."""
    if _packs_too_well(path):
        return path.stat().st_size
    packer, size = zlib.compressobj(), 0
    with path.open("rb") as file:
        while size <= most_bytes and (chunk := file.read(_CHUNK_BYTES)):
            size += len(packer.compress(chunk))
    return size + len(packer.flush())


def keep_start(path: Path, most_bytes: int) -> int:
    """Cuts a trace down to the lines that pack into `most_bytes`. Returns the steps left."""
    packer = zlib.compressobj(0 if _packs_too_well(path) else zlib.Z_DEFAULT_COMPRESSION)
    size = kept_bytes = steps = 0
    with path.open("r+b") as file:
        for line in file:
            size += len(packer.compress(line))
            if size > most_bytes and kept_bytes:
                break
            kept_bytes += len(line)
            steps += line.startswith(_STEP_START)
        file.truncate(kept_bytes)
    return steps


def write_zip(out: str, files: Iterable[tuple[str, Path]]) -> int:
    """Returns the zip's size in bytes."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, path in files:
            entry = zipfile.ZipInfo(name)  # Dated 1980, the earliest that a zip can say.
            entry.compress_type = (
                zipfile.ZIP_STORED if _packs_too_well(path) else zipfile.ZIP_DEFLATED
            )
            entry.create_system = _UNIX
            entry.external_attr = _PLAIN_FILE << 16
            entry.file_size = path.stat().st_size
            with path.open("rb") as file, archive.open(entry, "w") as member:
                shutil.copyfileobj(file, member)
    write_whole(out, [packed.getvalue()])
    return packed.tell()


def _packs_too_well(path: Path) -> bool:
    """Whether a reader would take the packed trace for a bomb. It then goes in as it is."""
    size = path.stat().st_size
    if path.suffix != ".jsonl" or size <= ALLOWANCE_MARKS:
        return False
    packer, limit = zlib.compressobj(wbits=-zlib.MAX_WBITS), UnpackingLimit(path.name, "")
    with path.open("rb") as file:
        chunks = partial(file.read, _CHUNK_BYTES)
        packed = sum(len(packer.compress(chunk)) for chunk in iter(chunks, b""))
        file.seek(0)
        try:
            limit.expect(packed + len(packer.flush()), size)
            for chunk in iter(chunks, b""):
                limit.checked(chunk)
        except InputError:
            return True
    return False
