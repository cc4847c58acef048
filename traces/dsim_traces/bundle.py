"""The zip that `dsim report` makes: its layout, and reading a trace out of it in memory.

See docs/reports.md. No name in a bundle is ever used as a path on this machine.
"""

import io
import json
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator

from dsim_traces.errors import InputError

FORMAT = "dsim-report"
FORMAT_VERSION = 1

MANIFEST = "dsim-report.json"
SUMMARY = "summary.md"
SHRUNK = "shrunk.jsonl"
ORIGINAL = "original.jsonl"
PAGE = "page.html"
EXPLANATION = "explanation.json"
SCENARIO_FOLDER = "scenario/"

MAX_BUNDLE_BYTES = 64 << 20
MAX_ENTRIES = 1_000
MAX_MANIFEST_BYTES = 1 << 20

_CHUNK_BYTES = 1 << 18
_ENTRY_MAGIC = b"PK\x01\x02"
_ENCRYPTED_FLAGS = 0x41
# zipfile has no one error for a damaged file. RuntimeError covers NotImplementedError.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)


class Bundle:
    """A zip's directory is at its end and a pipe cannot seek, so the packed bytes are held."""

    def __init__(self, name: str, chunks: Iterable[bytes]) -> None:
        self._name = name
        packed = io.BytesIO()
        for chunk in chunks:
            packed.write(chunk)
            if packed.tell() > MAX_BUNDLE_BYTES:
                raise self._error(f"the zip is over {MAX_BUNDLE_BYTES >> 20} MiB, unlike a bundle")
        self.packed_bytes = packed.tell()
        # zipfile builds every entry that it finds, whatever number the directory claims.
        if packed.getvalue().count(_ENTRY_MAGIC) > MAX_ENTRIES:
            raise self._error(f"the zip has over {MAX_ENTRIES:,} entries, unlike a bundle")
        try:
            self._zip = zipfile.ZipFile(packed)
        except _DAMAGE:
            raise self._error("the zip is cut short or damaged") from None
        self._folder = self._find_folder()
        self._files = self._read_manifest()

    def trace(self, *, original: bool) -> zipfile.ZipInfo:
        """The shrunk trace, unless the original is asked for or is the only one."""
        wanted = SHRUNK if SHRUNK in self._files and not original else ORIGINAL
        if wanted not in self._files:
            raise self._error("the original trace was left out of this bundle")
        return self._entry(wanted)

    def explanation(self) -> bytes | None:
        if EXPLANATION not in self._files:
            return None
        entry = self._entry(EXPLANATION)
        if entry.file_size > MAX_MANIFEST_BYTES:
            raise self._error(f"{EXPLANATION} is over {MAX_MANIFEST_BYTES >> 20} MiB long")
        return b"".join(self.read(entry))

    def read(self, entry: zipfile.ZipInfo) -> Iterator[bytes]:
        """At most `entry.file_size` bytes, whatever the data would inflate to."""
        if entry.flag_bits & _ENCRYPTED_FLAGS:
            raise self._error("the zip is encrypted. Unzip it, and open the trace inside")
        # zipfile puts no bound on what one read of bzip2 or LZMA gives.
        if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise self._error(
                "the zip is not packed with deflate. Unzip it, and open the trace inside"
            )
        try:
            with self._zip.open(entry) as file:
                while chunk := file.read(_CHUNK_BYTES):
                    yield chunk
        except _DAMAGE:
            raise self._error("the zip is damaged") from None

    def _find_folder(self) -> str:
        paths = map(_path, self._zip.infolist())
        found = [
            path.removesuffix(MANIFEST)
            for path in paths
            if f"/{path}".endswith(f"/{MANIFEST}") and "__MACOSX/" not in path
        ]
        if not found:
            raise self._error(
                f"this zip is not a bundle from dsim report: it has no {MANIFEST}. "
                "Unzip it, and name a file inside"
            )
        if len(found) > 1:
            raise self._error(f"this zip holds {len(found)} bundles. Unzip it, and name a trace")
        return found[0]

    def _read_manifest(self) -> list[object]:
        entry = self._entry(MANIFEST)
        if entry.file_size > MAX_MANIFEST_BYTES:
            raise self._error(f"{MANIFEST} is over {MAX_MANIFEST_BYTES >> 20} MiB long")
        try:
            members = json.loads(b"".join(self.read(entry)))
        except (ValueError, RecursionError):
            members = None
        if isinstance(members, dict) and members.get("format") == FORMAT:
            version, files = members.get("version"), members.get("files")
            if type(version) is int and version > FORMAT_VERSION:
                raise self._error(
                    f"this bundle has format version {version}, and this dsim reads up to "
                    f"version {FORMAT_VERSION}. Upgrade dsim to open it"
                )
            if version == FORMAT_VERSION and isinstance(files, list):
                return files
        raise self._error(f"{MANIFEST} is not the manifest of a bundle")

    def _entry(self, name: str) -> zipfile.ZipInfo:
        found = [entry for entry in self._zip.infolist() if _path(entry) == self._folder + name]
        if len(found) != 1:
            raise self._error(f"the bundle has {'more than one' if found else 'lost its'} {name}")
        return found[0]

    def _error(self, cause: str) -> InputError:
        return InputError(self._name, None, cause)


def _path(entry: zipfile.ZipInfo) -> str:
    return entry.filename.replace("\\", "/")  # Windows PowerShell writes backslashes.
