"""How the `headrace` command reads Matrix Market files. No server is needed."""

import gzip

import pytest

from headrace.cli import files

MATRIX = "%%MatrixMarket matrix coordinate real symmetric\n% Made by hand\n2 2 3\n"
MATRIX += "1 1 4.0\n2 1 -1.5\n2 2 2.5\n"
VALUES = [[4, -1.5], [-1.5, 2.5]]


def mtx(kind, *lines):
    return "\n".join([f"%%MatrixMarket matrix {kind}", *map(str, lines), ""])


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes as a file, and reads that as an array."""

    def read(content, name="A.mtx"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return files.read_array(path)

    return read


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(MATRIX, id="plain"),
        pytest.param(MATRIX.replace("\n", "\r\n").rstrip().encode("utf-8-sig"), id="windows"),
        pytest.param(mtx("array real general", "2 2", "+4", -1.5, -1.5, " +.25E+1"), id="dense"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    assert read(content).tolist() == VALUES


def test_a_compressed_file_is_unpacked(read):
    assert read(gzip.compress(MATRIX.encode()), "A.mtx.gz").tolist() == VALUES


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (MATRIX.replace("-1.5", "-1,5"), "line 5 is '2 1 -1,5'"),
        (MATRIX.replace("4.0", "4.0D+01"), r"line 4 is '1 1 4.0D\+01'"),
        (MATRIX.replace("real", "integer"), "line 4 is .*; expected two indices and an integer"),
        (MATRIX.removesuffix("2 2 2.5\n"), "cannot read"),
        ("1,0\n0,1\n", "no %%MatrixMarket line"),
    ],
)
def test_a_malformed_entry_is_refused(read, content, cause):
    with pytest.raises(files.FileError, match=cause):
        read(content)
