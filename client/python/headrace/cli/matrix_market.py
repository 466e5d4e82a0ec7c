"""Matrix Market files through SciPy, behind a check of what it would misread.

It stops at a number's first strange character and skips the rest of the line, so that "1,5",
"1D+03" and, in a file of integers, "1.5" would all become 1. It also trusts the header: it pads a
short symmetric array with zeros, and crashes on one that is not square or has no rows. It
mirrors every entry of a symmetric matrix, which doubles those listed in both triangles.
"""

import codecs
import dataclasses
import io
import re
from typing import Any

import numpy as np

from headrace._arrays import Array

_COMMENTS = rb"(?:[ \t\r]*(?:%.*)?\n)*"  # And blank lines.
_BANNER = rb"[ \t]*%%?MatrixMarket(?P<kind>.*)\n"
_HEADER = re.compile(rb"%b?%b%b(?P<sizes>.*)" % (_COMMENTS, _BANNER, _COMMENTS), re.IGNORECASE)
_FILLED_LINE = re.compile(rb"\n(?=[^\S\n]*\S)")
_ZERO_INDEX = re.compile(rb"\n[ \t]*(\d+[ \t]+)?0+\s")
_BANNER_WORDS = (
    ("matrix",),
    ("coordinate", "array"),
    ("real", "double", "integer", "unsigned-integer", "pattern"),
    ("general", "symmetric", "skew-symmetric", "hermitian"),
)
_DIGITS_TO_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_REAL = rb"[-+]?((0+\.?0*|\.0+)(e[-+]?0+)?|nan|inf|infinity)"
_INTEGER = rb"[-+]?0+"


@dataclasses.dataclass
class _Header:
    layout: str
    field: str
    symmetry: str
    shape: tuple[int, int]
    entries: int  # How many the file must list.
    end: int  # The offset of the newline after the sizes.


def parse(content: bytes) -> Any:
    """An array or a sparse matrix."""
    text = _plain_text(content)
    header = _read_header(text)
    _check_entries(text, header)
    if header.layout == "coordinate":
        listed = _read_entries(text, header, "general")
        return listed if header.symmetry == "general" else _mirror(listed, header.symmetry)
    if header.symmetry != "general" or header.entries == 0:  # SciPy counts the others itself.
        _check_count(text, header)
    if header.entries == 0:
        return np.zeros(header.shape, np.int64 if "integer" in header.field else np.float64)
    return _read_entries(text, header, header.symmetry)


def spell(array: Array) -> bytes:
    import scipy.io

    if array.ndim > 2:
        raise ValueError(f"the shape is {array.shape}, and Matrix Market holds at most two axes")
    if array.itemsize < 4:  # SciPy writes no narrower type.
        array = array.astype(np.int32 if array.dtype.kind in "biu" else np.float32)
    text = io.BytesIO()
    scipy.io.mmwrite(text, array.reshape(-1, 1) if array.ndim < 2 else array, symmetry="general")
    return text.getvalue()


def _plain_text(content: bytes) -> bytes:
    """Without a byte order mark, and with every line ending in LF or CR LF."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        content = content.decode("utf-16").encode()
    if b"\r" in content:
        content = re.sub(rb"\r(?!\n)", b"\n", content)
    content = content.removeprefix(codecs.BOM_UTF8)
    return content if content.endswith(b"\n") else content + b"\n"


def _read_header(text: bytes) -> _Header:
    if not (found := _HEADER.match(text)):
        raise ValueError("it has no %%MatrixMarket line at its top, and is no .npy or .npz file")
    words = found["kind"].decode(errors="replace").lower().split()
    for word, known in zip([*words, "", "", "", ""], _BANNER_WORDS, strict=False):
        if word not in known:
            raise ValueError(f"its %%MatrixMarket line has {word!r}; expected {' or '.join(known)}")
    layout, field, symmetry = words[1:4]
    if (layout, field) == ("array", "pattern"):
        raise ValueError("its %%MatrixMarket line has 'pattern', which needs 'coordinate'")

    names = ["rows", "columns"] if layout == "array" else ["rows", "columns", "entries"]
    sizes = [size.removeprefix(b"+") for size in found["sizes"].split()]
    if len(sizes) != len(names) or not all(size.isdigit() for size in sizes):
        raise _wrong_line(text, found.start("sizes"), f"the sizes: {', '.join(names)}")
    rows, columns = int(sizes[0]), int(sizes[1])
    if symmetry != "general" and rows != columns:
        raise ValueError(f"it is marked {symmetry} but is {rows} x {columns}; mark it general")

    if layout == "coordinate":
        entries = int(sizes[2])
    elif symmetry == "general":
        entries = rows * columns
    else:  # One triangle, without the diagonal if that must be zero.
        entries = rows * (rows - 1 if symmetry == "skew-symmetric" else rows + 1) // 2
    return _Header(layout, field, symmetry, (rows, columns), entries, found.end())


def _check_entries(text: bytes, header: _Header) -> None:
    parts = {"two indices": rb"0+\s+0+"} if header.layout == "coordinate" else {}
    if "integer" in header.field:
        parts["an integer"] = _INTEGER
    elif header.field != "pattern":
        parts["a number such as -1.5e-3"] = _REAL
    entry = re.compile(rb"\s*(%b\s*)?" % rb"\s+".join(parts.values()), re.IGNORECASE)

    # With all digits alike, millions of lines have only a few shapes.
    shapes = io.BytesIO(text.translate(_DIGITS_TO_ZEROS))
    shapes.seek(header.end)
    if wrong := {shape for shape in set(shapes) if not entry.fullmatch(shape)}:
        shapes.seek(header.end)
        shape = next(shape for shape in shapes if shape in wrong)
        raise _wrong_line(text, shapes.tell() - len(shape), " and ".join(parts))


def _check_count(text: bytes, header: _Header) -> None:
    listed = len(_FILLED_LINE.findall(text, header.end))
    if listed != header.entries:
        raise ValueError(f"its header calls for {header.entries} entries, but it lists {listed}")


def _read_entries(text: bytes, header: _Header, symmetry: str) -> Any:
    """SciPy gets a header in its own spelling, as long as the file's so that line numbers hold."""
    import scipy.io

    sizes = header.shape if header.layout == "array" else (*header.shape, header.entries)
    top = f"%%MatrixMarket matrix {header.layout} {header.field} {symmetry}\n"
    top += "%\n" * (text.count(b"\n", 0, header.end) - 1) + " ".join(map(str, sizes))
    clean = top.encode() + memoryview(text)[header.end :]
    if b"+" in clean:
        clean = re.sub(rb"\+(?<=\s\+)", b"", clean)  # It refuses "+1".
    try:
        return scipy.io.mmread(io.BytesIO(clean))
    except ValueError:
        if header.layout == "coordinate" and (zero := _ZERO_INDEX.search(text, header.end)):
            raise _wrong_line(text, zero.start() + 1, "indices that start at 1") from None
        _check_count(text, header)
        raise


def _mirror(listed: Any, symmetry: str) -> Any:
    """The whole matrix, from entries that give each pair in one triangle or the other."""
    import scipy.sparse

    rows, columns, values = listed.row, listed.col, listed.data
    if (rows < columns).any() and (rows > columns).any():
        present = scipy.sparse.csr_array((values != 0, (rows, columns)), listed.shape)
        twice = scipy.sparse.tril(present.multiply(present.T), -1)
        if twice.nnz:
            i, j = twice.row[0] + 1, twice.col[0] + 1
            raise ValueError(
                f"it is marked {symmetry} but lists both ({i}, {j}) and ({j}, {i}); "
                "mark it general or keep one triangle"
            )
    off = rows != columns
    mirrored = values[off] * (-1 if symmetry == "skew-symmetric" else 1)
    places = np.append(rows, columns[off]), np.append(columns, rows[off])
    return scipy.sparse.coo_array((np.append(values, mirrored), places), listed.shape)


def _wrong_line(text: bytes, start: int, expected: str) -> ValueError:
    number = text.count(b"\n", 0, start) + 1
    shown = text[start : text.find(b"\n", start)].strip()[:60].decode(errors="replace")
    return ValueError(f"line {number} is {shown!r}; expected {expected}")
