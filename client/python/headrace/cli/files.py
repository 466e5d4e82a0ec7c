"""Reads arrays and matrices with NumPy and SciPy, and writes files whole or not at all."""

import bz2
import contextlib
import gzip
import io
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from headrace._arrays import Array
from headrace._inputs import is_sparse

_COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open}
_COMMENTS = re.compile(rb"(?:[ \t]*(?:%[^\n]*)?\r?\n)*")
# SciPy reads a number up to its first strange character, so "1,5" and "1D+03" would become 1.
_NUMBER_CHARACTERS = b"0123456789+-.eE \t\r\n" + b"naifNAIFtyTY"


class FileError(Exception):
    pass


@contextlib.contextmanager
def _blaming(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The readers raise a dozen kinds for damaged files.
        reason = getattr(error, "strerror", None) or error
        raise FileError(f"cannot {action} {path}: {reason}") from None


def is_numpy(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def read(path: Path) -> Any:
    """An array or a sparse matrix: from .npy, from SciPy's .npz, or else from Matrix Market."""
    with _blaming("read", path):
        if path.suffix.lower() == ".npy":
            return np.lib.format.open_memmap(path, mode="r")
        if path.suffix.lower() == ".npz":
            import scipy.sparse

            return scipy.sparse.load_npz(path)
        return _read_matrix_market(path)


def read_array(path: Path) -> Array:
    value = read(path)
    return np.asarray(value.toarray() if is_sparse(value) else value)


def read_matrix(path: Path) -> Any:
    import scipy.sparse

    value = read(path)
    with _blaming("read", path):
        if value.ndim != 2:
            raise ValueError(f"it holds an array of shape {value.shape}, not a matrix")
        return scipy.sparse.csr_array(value)


def _read_matrix_market(path: Path) -> Any:
    import scipy.io

    with _COMPRESSED.get(path.suffix.lower(), open)(path, "rb") as file:
        text = file.read().removeprefix(b"\xef\xbb\xbf") + b"\n"
    scipy.io.mminfo(io.BytesIO(text))  # Another kind of file is best told by its header.
    start = comments.end() if (comments := _COMMENTS.match(text)) else 0
    if strange := text[start:].translate(None, _NUMBER_CHARACTERS):
        at = text.index(strange[:1], start)
        line = text[text.rfind(b"\n", 0, at) + 1 : text.index(b"\n", at)].strip()
        number = text.count(b"\n", 0, at) + 1
        raise ValueError(
            f"line {number} is {line[:60].decode(errors='replace')!r}; "
            "expected numbers such as -1.5e-3, between spaces"
        )
    return scipy.io.mmread(io.BytesIO(text))


class Outputs:
    """Files that appear, all of them, when the `with` block succeeds."""

    def __init__(self) -> None:
        self._drafts: dict[Path, Path] = {}

    def __enter__(self) -> "Outputs":
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            for path, draft in self._drafts.items() if failure is None else ():
                with _blaming("write", path):
                    draft.replace(path.resolve())
        finally:
            for draft in self._drafts.values():
                draft.unlink(missing_ok=True)

    def reserve(self, *paths: Path | None) -> None:
        """Finds out before any work is done whether the files can be written."""
        for path in filter(None, paths):
            with _blaming("write", path):
                if path.is_dir():
                    raise ValueError("it is a folder")
                if path.exists() and not path.is_file():
                    continue  # A pipe or /dev/null is written to, never replaced.
                target = path.resolve()
                draft = target.with_name(f".{target.name}.{os.getpid()}.part")
                if draft in self._drafts.values():
                    raise ValueError("it is named twice")
                draft.touch(exist_ok=False)
                self._drafts[path] = draft

    @contextlib.contextmanager
    def open(self, path: Path) -> Iterator[BinaryIO]:
        """For a path that was reserved."""
        with _blaming("write", path), self._drafts.get(path, path).open("wb") as file:
            yield file

    def save(self, path: Path, array: Array) -> None:
        with self.open(path) as file:
            if path.suffix.lower() == ".mtx":
                import scipy.io

                scipy.io.mmwrite(file, array.reshape(-1, 1) if array.ndim < 2 else array)
            else:
                np.save(file, array)
