import zlib

import pytest

from dsim_traces.errors import InputError
from dsim_traces.output import Output


def test_an_existing_file_is_replaced_only_when_the_new_one_is_finished(tmp_path):
    path = tmp_path / "t"
    path.write_bytes(b"old")
    output = Output(path)
    output.write(b"new")
    assert path.read_bytes() == b"old"
    output.finish()
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (b"new", [path])


def test_abandoned_writes_destroy_neither_the_file_nor_each_other(tmp_path):
    (tmp_path / "t").write_bytes(b"old")
    for data in (b"one", b"two"):
        output = Output(tmp_path / "t")
        output.write(data)
        output.abandon()
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert files == {"t": b"old", "t.partial": b"one", "t.partial1": b"two"}


def test_each_gzip_write_can_be_read_at_once(tmp_path):
    output = Output(tmp_path / "new" / "t.gz")
    output.write(b"step\n")
    assert zlib.decompressobj(31).decompress((tmp_path / "new/t.gz").read_bytes()) == b"step\n"
    output.abandon()


def test_a_path_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(InputError, match=f"{tmp_path.name}: cannot be written"):
        Output(tmp_path)
