"""Matrix Market files through SciPy, behind a check of what it would misread.

It stops at a number's first strange character and skips the rest of the line, so that "1,5",
"1D+03" and, in a file of integers, "1.5" would all become 1.
"""

import io
import re
from typing import Any

import numpy as np

from headrace._arrays import Array

_HEADER = re.compile(rb"(?:[ \t]*(?:%.*)?\r?\n)*.*\n")  # Comments, and then the sizes.
_DIGITS_TO_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_REAL = rb"[-+]?((0+\.?0*|\.0+)(e[-+]?0+)?|nan|inf|infinity)"
_INTEGER = rb"[-+]?0+"


def parse(content: bytes) -> Any:
    """An array or a sparse matrix."""
    import scipy.io

    text = content.removeprefix(b"\xef\xbb\xbf") + b"\n"
    if b"matrixmarket" not in text[:100].lower():
        raise ValueError("it has no %%MatrixMarket line at its top, and is no .npy or .npz file")
    *_, layout, field, _ = scipy.io.mminfo(io.BytesIO(text))
    if field == "complex":
        raise ValueError("its values are complex; expected real, integer or pattern")
    _check_entries(text, layout, field)
    return scipy.io.mmread(io.BytesIO(re.sub(rb"\+(?<=\s\+)", b"", text)))  # It refuses "+1".


def spell(array: Array) -> bytes:
    import scipy.io

    if array.ndim > 2:
        raise ValueError(f"the shape is {array.shape}, and Matrix Market holds at most two axes")
    if array.itemsize < 4:  # SciPy writes no narrower type.
        array = array.astype(np.int32 if array.dtype.kind in "biu" else np.float32)
    text = io.BytesIO()
    scipy.io.mmwrite(text, array.reshape(-1, 1) if array.ndim < 2 else array, symmetry="general")
    return text.getvalue()


def _check_entries(text: bytes, layout: str, field: str) -> None:
    parts = {"two indices": rb"0+\s+0+"} if layout == "coordinate" else {}
    if "integer" in field:
        parts["an integer"] = _INTEGER
    elif field != "pattern":
        parts["a number such as -1.5e-3"] = _REAL
    entry = re.compile(rb"\s*(%b\s*)?" % rb"\s+".join(parts.values()), re.IGNORECASE)

    # With all digits alike, millions of lines have only a few shapes.
    shapes = io.BytesIO(text.translate(_DIGITS_TO_ZEROS))
    start = shapes.seek(header.end() if (header := _HEADER.match(text)) else 0)
    if wrong := {shape for shape in set(shapes) if not entry.fullmatch(shape)}:
        shapes.seek(start)
        shape = next(shape for shape in shapes if shape in wrong)
        end = shapes.tell()
        number, line = text.count(b"\n", 0, end), text[end - len(shape) : end].strip()
        shown = line[:60].decode(errors="replace")
        raise ValueError(f"line {number} is {shown!r}; expected {' and '.join(parts)}")
