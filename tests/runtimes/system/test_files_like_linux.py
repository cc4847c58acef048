"""The same calls on a real folder and on a host's disk have the same outcomes."""

import fcntl
import glob
import io
import mmap
import os
import shutil
import socket
import stat
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dsim

pytestmark = pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="compares with Linux")

paths = st.sampled_from(
    [
        *("a", "b", "old", "d", "e", "d/a", "d/e", "d/old", "e/a", "l", "l/a", "a/", "d/", "l/"),
        *("d/.", "d/../a", "d/e/a", "a/b", ""),
    ]
)
targets = st.sampled_from(["a", "d", "old", "l", "e", "d/a", "nowhere"])
slots, sizes = st.integers(0, 1), st.sampled_from([0, 1, 3, 9, 5000])
data = st.sampled_from([b"", b"x", b"two\nlines\n", b"y" * 9000])
flags = st.builds(
    lambda access, more: access | sum(more),
    st.sampled_from([os.O_RDONLY, os.O_WRONLY, os.O_RDWR]),
    st.sets(st.sampled_from([os.O_CREAT, os.O_EXCL, os.O_TRUNC, os.O_APPEND, os.O_NOFOLLOW])),
)
modes = st.sampled_from(["rb", "wb", "ab", "xb", "r+b", "w+b", "a+b"])


def described(found):
    size = None if stat.S_ISDIR(found.st_mode) else (found.st_size, found.st_nlink)
    return oct(found.st_mode), size


class Calls:
    def __init__(self):
        self.numbers = [os.open("old", os.O_RDWR), os.open("d/old", os.O_WRONLY | os.O_APPEND)]
        self.streams = [io.FileIO("old", "r+"), open("d/old", "a+b", buffering=16)]  # noqa: SIM115

    def os_open(self, slot, path, flags):
        number = os.open(path, flags, 0o666)
        os.close(self.numbers[slot])
        self.numbers[slot] = number

    def open(self, slot, path, mode, buffering):
        stream = open(path, mode, buffering)  # noqa: SIM115
        self.streams[slot].close()
        self.streams[slot] = stream
        return stream.mode, stream.name, stream.tell()

    def on_number(self, name, slot, *more):
        if name == "lseek" and stat.S_ISDIR(os.fstat(self.numbers[slot]).st_mode):
            return None  # It depends on the file system.
        return getattr(fcntl if name == "flock" else os, name)(self.numbers[slot], *more)

    def on_stream(self, name, slot, *more):
        return getattr(self.streams[slot], name)(*more)

    def on_path(self, name, *more):
        return getattr(os, name)(*more)

    def close(self):
        for number, stream in zip(self.numbers, self.streams, strict=True):
            os.close(number)
            stream.close()


def call(method, name, *parts):
    return st.tuples(st.just(method), st.sampled_from(name.split()), *parts)


calls = st.one_of(
    st.tuples(st.just("os_open"), slots, paths, flags),
    st.tuples(st.just("open"), slots, paths, modes, st.sampled_from([0, 16])),
    call("on_number", "write", slots, data),
    call("on_number", "pwrite", slots, data, sizes),
    call("on_number", "read ftruncate", slots, sizes),
    call("on_number", "pread", slots, sizes, sizes),
    call("on_number", "lseek", slots, st.integers(-3, 20), st.integers(0, 2)),
    call("on_number", "fstat", slots),
    call("on_number", "flock", slots, st.sampled_from([5, 6, fcntl.LOCK_UN])),
    call("on_stream", "write", slots, data),
    call("on_stream", "read readline seek truncate", slots, sizes),
    call("on_stream", "tell flush read", slots),
    call("on_path", "stat lstat listdir mkdir rmdir unlink readlink makedirs", paths),
    call("on_path", "mkdir unlink rmdir", paths),
    call("on_path", "rename link", paths, paths),
    call("on_path", "symlink", targets, paths),
    call("on_path", "truncate", paths, sizes),
)


def everything_in(folder):
    return {
        os.path.relpath(path, folder): (
            described(os.lstat(path)),
            Path(path).read_bytes() if stat.S_ISREG(os.lstat(path).st_mode) else None,
        )
        for top, folders, files in os.walk(folder)
        for path in (os.path.join(top, name) for name in folders + files)
    }


def outcomes_of(sequence):
    calls, outcomes = Calls(), []
    for method, *arguments in sequence:
        try:
            result = getattr(calls, method)(*arguments)
        except (OSError, ValueError) as error:
            result = type(error), str(error)
        result = described(result) if isinstance(result, os.stat_result) else result
        outcomes.append(sorted(result) if isinstance(result, list) else result)
    calls.close()
    return outcomes


def compare(program):
    """Runs it under dsim, which must leave the folder as it was, and then for real."""
    before, results = os.getcwd(), []
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            os.mkdir("d")
            Path("old").write_bytes(b"0123456789")
            Path("d/old").write_bytes(b"abc\n")
            untouched = everything_in(".")

            def main(host):
                os.umask(mask)
                results.append((program(), everything_in(folder)))

            os.umask(mask := os.umask(0))
            result = dsim.run(lambda sim: dsim.Network(sim).host("a", main) and None)
            assert result.verdict == "ok", result.violations
            assert (everything_in("."), os.getcwd()) == (untouched, os.path.realpath(folder))
            assert results == [(program(), everything_in(folder))]
        finally:
            os.chdir(before)


@settings(
    max_examples=int(os.environ.get("FILE_SEQUENCES", "100")), derandomize=True, deadline=None
)
@given(st.lists(calls, min_size=10, max_size=40))
def test_any_sequence_of_calls_does_what_it_does_on_linux(sequence):
    compare(lambda: outcomes_of(sequence))


def copying():
    shutil.copytree("d", "e/f")
    os.utime("old", (1e9 + 0.5, 1e9 + 0.25))
    os.chmod("old", 0o640)
    shutil.copy2("old", "e")
    shutil.move("d", "e/g")
    shutil.unpack_archive(shutil.make_archive("z", "zip", "e"), "unzipped")
    os.remove("z.zip")
    shutil.rmtree("e/f")
    return sorted(glob.glob("**", recursive=True)), os.stat("e/old").st_mtime


def paths_and_text():
    os.chdir("d")
    (path := Path("é.txt")).write_text("a\nb", "utf-16", newline="\r\n")
    Path("link").symlink_to("../old")
    Path("empty").touch()
    kinds = sorted((e.name, e.is_file(), e.is_symlink(), e.stat().st_size) for e in os.scandir())
    found = sorted(map(str, Path("..").rglob("*")))
    return path.read_text("utf-16"), Path("link").resolve(), Path.cwd(), kinds, found


def temporary_files():
    with tempfile.TemporaryFile("w+") as unnamed, tempfile.NamedTemporaryFile(dir=".") as named:
        unnamed.write("abc")
        unnamed.seek(1)
        with tempfile.TemporaryDirectory(dir=".") as folder:
            Path(folder, "x").touch()
        return unnamed.read(), described(os.stat(named.name)), os.path.exists(folder)


def mapping():
    with open("old", "r+b", buffering=0) as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[:2] = b"ab"
        memory.resize(20)
        os.pwrite(file.fileno(), b"end", 17)
        with memoryview(memory) as view:
            view[4] = 33
        memory.seek(8)
        memory.write(b"zzz")
        memory.flush()
        return memory[:], memory.size(), file.read(), isinstance(memory, mmap.mmap)


def shelving():
    import dbm.dumb
    import shelve

    with shelve.Shelf(dbm.dumb.open("shelf")) as shelf:
        shelf["key"] = [1, 2]
    with shelve.open("shelf") as shelf:
        return dict(shelf)


def unix_socket():
    with socket.socket(socket.AF_UNIX) as first, socket.socket(socket.AF_UNIX) as second:
        first.bind("s")
        first.close()
        with pytest.raises(OSError, match="already in use"):
            second.bind("s")
        os.remove("s")
        second.bind("s")
        os.chmod("s", 0o666)


def mistakes():
    messages = []
    for arguments in ("a", "rw"), ("old", "r", 0), ("a", "wb", -1, "utf-8"), ("a\0",), (None,):
        with pytest.raises((ValueError, TypeError)) as raised:
            open(*arguments)  # noqa: SIM115
        messages.append(raised.type)
    with open("old") as file, open(os.devnull, "w") as nothing:
        return messages, repr(file), isinstance(file.buffer.raw, io.FileIO), nothing.write("x")


@pytest.mark.parametrize(
    "program", [copying, paths_and_text, temporary_files, mapping, shelving, unix_socket, mistakes]
)
def test_the_standard_library_works_as_on_a_real_folder(program):
    compare(program)
