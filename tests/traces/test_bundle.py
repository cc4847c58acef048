import io
import json
import random
import sys
import zipfile
from pathlib import Path

import pytest

from dsim_traces import bundle, unpacking_limits
from dsim_traces.errors import InputError
from dsim_traces.source import Source

MANIFEST = {"format": "dsim-report", "version": 1, "files": ["shrunk.jsonl", "original.jsonl"]}
FILES = {
    "dsim-report.json": json.dumps(MANIFEST),
    "shrunk.jsonl": "small\n" * 20,
    "original.jsonl": "large\n",
}


def zipped(files=FILES, method=zipfile.ZIP_DEFLATED):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(name), text, method)
    return packed.getvalue()


def with_manifest(**changes):
    return zipped({**FILES, "dsim-report.json": json.dumps({**MANIFEST, **changes})})


def encrypted():
    data = bytearray(zipped())
    data[data.index(b"PK\x01\x02") + 8] |= 1
    return bytes(data)


@pytest.fixture
def read(monkeypatch):
    def piped(data, suffix=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        with Source(f"-{suffix}") as opened:
            return b"".join(opened.chunks()).decode()

    return piped


def test_bundle_gives_the_shrunk_trace_unless_the_original_is_named(read):
    assert read(zipped()) == FILES["shrunk.jsonl"]
    assert read(zipped(), "#original") == FILES["original.jsonl"]
    assert read(with_manifest(files=["original.jsonl"])) == FILES["original.jsonl"]


def test_original_that_is_not_there_is_refused(read):
    with pytest.raises(InputError, match="left out"):
        read(with_manifest(files=["shrunk.jsonl"]), "#original")
    with pytest.raises(InputError, match="only a bundle"):
        read(b"text", "#original")


def test_file_whose_own_name_has_the_suffix_is_read_as_it_is(tmp_path):
    Path(tmp_path, "a#original").write_text("text")
    with Source(tmp_path / "a#original") as opened:
        assert opened.peek() == b"text"


@pytest.mark.parametrize("folder", ["bug/", "Downloads/bug (1)/", "bug\\"])
def test_bundle_that_was_zipped_again_opens(read, folder):
    files = {folder + name: text for name, text in FILES.items()}
    forks = {f"__MACOSX/{folder}._{name}": "\0\5" for name in FILES}
    assert read(zipped({**forks, **files}, zipfile.ZIP_STORED)) == FILES["shrunk.jsonl"]


REFUSED = {
    "not a bundle": zipped({"notes.txt": ""}),
    "has no dsim-report.json": zipped({}),
    "format version 2": with_manifest(version=2, files=None),
    "not the manifest": zipped({"dsim-report.json": "[" * 100_000}),
    "over 1 MiB": zipped({"dsim-report.json": " " * (2 << 20)}),
    "lost its shrunk": zipped({name: FILES[name] for name in FILES if name != "shrunk.jsonl"}),
    "2 bundles": zipped({**FILES, "other/dsim-report.json": ""}),
    "encrypted": encrypted(),
    "cut short": zipped()[:-30],
    "not packed with deflate": zipped(method=zipfile.ZIP_BZIP2),
    "over 1,000 entries": zipped({**FILES, **{str(number): "" for number in range(1_000)}}),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_bad_zip_is_refused_with_its_cause(read, cause):
    with pytest.raises(InputError, match=cause):
        read(REFUSED[cause])


def test_limits_on_size_hold(read, monkeypatch):
    monkeypatch.setattr(unpacking_limits, "ALLOWANCE_BYTES", 1 << 10)
    with pytest.raises(InputError, match="inflates to over 250"):
        read(zipped({**FILES, "shrunk.jsonl": "\n" * (1 << 20)}))
    monkeypatch.setattr(bundle, "MAX_BUNDLE_BYTES", 100)
    with pytest.raises(InputError, match="the zip is over"):
        read(zipped())


def test_damaged_bundle_gives_its_trace_or_a_clear_error(read):
    rng, whole, refused = random.Random(1), zipped(), 0
    for _ in range(4_000):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            at, size = rng.randrange(4, len(data)), rng.choice([1, 1, 2, 4])
            data[at : at + size] = rng.choice(
                [rng.randbytes(size), b"\xff" * size, bytes(size), b""]
            )
        try:
            assert read(bytes(data)) == FILES["shrunk.jsonl"]
        except InputError:
            refused += 1
    assert 1_000 < refused < 4_000
