"""How the `headrace` command reads Matrix Market files. No server is needed."""

import bz2
import gzip
import shutil

import numpy as np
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
        pytest.param(MATRIX.replace("\n", "\r"), id="CR"),
        pytest.param(MATRIX.encode("utf-16"), id="UTF-16"),
        pytest.param(MATRIX.lower(), id="lower case"),
        pytest.param(MATRIX.upper(), id="upper case"),
        pytest.param("\n \r\n" + MATRIX, id="blank lines first"),
        pytest.param("% MatrixMarket export\n" * 20 + MATRIX, id="comments first"),
        pytest.param(MATRIX.replace("% Made", "%MatrixMarket made"), id="comment like a banner"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, content):
    assert read(content).tolist() == VALUES


@pytest.mark.parametrize("name", ["A.mtx", "A.mtx.gz", "A.mtx.bz2", "A"])
@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, bytes])
def test_compression_is_known_by_content_not_name(read, compress, name):
    assert read(compress(MATRIX.encode()), name).tolist() == VALUES


@pytest.mark.parametrize("kind", ["gztar", "tar", "zip"])
def test_an_archive_must_be_unpacked(tmp_path, kind):
    (tmp_path / "A").mkdir()
    (tmp_path / "A/A.mtx").write_text(MATRIX)
    archive = shutil.make_archive(str(tmp_path / "A"), kind, tmp_path, "A")

    with pytest.raises(files.FileError, match="archive; unpack it"):
        files.read(tmp_path / archive)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (MATRIX.replace("-1.5", "-1,5"), "line 5 is '2 1 -1,5'"),
        (MATRIX.replace("4.0", "4.0D+01"), r"line 4 is '1 1 4.0D\+01'"),
        (MATRIX.replace("real", "integer"), "line 4 is .*; expected two indices and an integer"),
        (MATRIX.replace("1 1 4", "0 0 4"), "line 4 is '0 0 4.0'; expected indices that start at 1"),
        (MATRIX.replace("2 1 -", "1 0 -"), "line 5 is .* start at 1"),
        (mtx("coordinate pattern general", "2 2 1", "1 0"), "line 3 is .* start at 1"),
        (mtx("coordinate real general", "2 2 2", "1 1 0", "3 1 0"), "out of bounds|exceeds"),
        ("\n% First\n" + MATRIX.replace("-1.5", "x"), "line 7 is '2 1 x'"),
        (MATRIX.replace("-1.5", "x").replace("\n", "\r"), "line 5 is '2 1 x'"),
    ],
)
def test_a_malformed_entry_is_refused(read, content, cause):
    with pytest.raises(files.FileError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1,0\n0,1\n", "no %%MatrixMarket line"),
        ("% A comment\r\n" * 100, "no %%MatrixMarket line"),
        (MATRIX.replace("real", "complex"), "'complex'; expected real or"),
        (MATRIX.replace(" symmetric", ""), "expected general or symmetric"),
        (MATRIX.replace("matrix", "vector"), "'vector'; expected matrix"),
        (mtx("array pattern general", "1 1"), "needs 'coordinate'"),
        (mtx("array real general"), "expected the sizes: rows, columns"),
        (mtx("array real general", "-1 1"), "line 2 is '-1 1'; expected the sizes"),
        (MATRIX.replace("2 2 3", "2 2"), "line 3 is '2 2'; expected .* entries"),
        (mtx("array real symmetric", "3 1", 3, 2, 3), "marked symmetric but is 3 x 1"),
        (mtx("array real symmetric", "1 1000", *[1] * 1000), "but is 1 x 1000"),
        (mtx("coordinate real hermitian", "3 2 1", "1 1 4"), "but is 3 x 2"),
        (mtx("array real symmetric", "2 2", 4, "", -1), "calls for 3 entries, but it lists 2"),
        (mtx("array real symmetric", "2 2", 4, 1, 1, 4), "calls for 3 entries, but it lists 4"),
        (mtx("array real skew-symmetric", "1 1", 4), "calls for 0 entries, but it lists 1"),
        (mtx("array real general", "3 1", 4, 0), "calls for 3 entries, but it lists 2"),
        (MATRIX + "2 2 1\n", "calls for 3 entries, but it lists 4"),
        (mtx("array real general", "0 1", 4), "calls for 0 entries, but it lists 1"),
        (MATRIX.removesuffix("2 2 2.5\n"), "calls for 3 entries, but it lists 2"),
    ],
    ids=lambda value: value[:60],
)
def test_a_header_that_does_not_fit_is_refused(read, content, cause):
    with pytest.raises(files.FileError, match=cause):
        read(content)


def test_a_symmetric_array_lists_one_triangle(read):
    assert read(mtx("array real symmetric", "2 2", 4, -1.5, "", 2.5)).tolist() == VALUES
    assert read(mtx("array real skew-symmetric", "2 2", 3)).tolist() == [[0, -3], [3, 0]]
    assert read(mtx("array real skew-symmetric", "1 1")).tolist() == [[0]]


@pytest.mark.parametrize("shape", [(0, 1), (3, 0), (0, 0)])
@pytest.mark.parametrize(("field", "dtype"), [("real", np.float64), ("integer", np.int64)])
def test_an_empty_array_keeps_its_shape_and_type(read, shape, field, dtype):
    array = read(mtx(f"array {field} general", f"{shape[0]} {shape[1]}"))
    assert (array.shape, array.dtype) == (shape, dtype)


@pytest.mark.parametrize("symmetry", ["symmetric", "skew-symmetric", "hermitian"])
@pytest.mark.parametrize(("field", "value"), [("real", -1.5), ("integer", 2), ("pattern", "")])
def test_a_pair_listed_in_both_triangles_is_refused(read, symmetry, field, value):
    entries = [f"{place} {value}" for place in ("2 1", "2 3", "3 2")]

    with pytest.raises(files.FileError, match=rf"{symmetry} but lists both \(3, 2\) and \(2, 3\)"):
        read(mtx(f"coordinate {field} {symmetry}", "3 3 3", *entries))


@pytest.mark.parametrize(
    ("symmetry", "sign"), [("symmetric", 1), ("hermitian", 1), ("skew-symmetric", -1)]
)
@pytest.mark.parametrize(
    "entries",
    [
        pytest.param([(2, 1, 5), (3, 2, 7)], id="lower"),
        pytest.param([(1, 2, 5), (2, 3, 7)], id="upper"),
        pytest.param([(2, 1, 5), (2, 3, 7)], id="mixed"),
        pytest.param([(2, 1, 2), (2, 3, 7), (2, 1, 3)], id="duplicates"),
        pytest.param([(2, 1, 5), (1, 2, 0), (3, 2, 7)], id="zero opposite"),
    ],
)
def test_a_pair_listed_in_one_triangle_is_mirrored(read, symmetry, sign, entries):
    lines = [f"{i} {j} {value if i > j else sign * value}" for i, j, value in entries]

    matrix = read(mtx(f"coordinate real {symmetry}", f"3 3 {len(lines)}", *lines))

    assert matrix.tolist() == [[0, sign * 5, 0], [5, 0, sign * 7], [0, 7, 0]]
