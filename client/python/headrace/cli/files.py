"""Reads arrays and matrices with NumPy and SciPy, and writes files whole or not at all."""

import bz2
import contextlib
import gzip
import io
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from headrace._arrays import Array
from headrace._inputs import is_sparse
from headrace.cli import matrix_market

_COMPRESSED: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open}
_SIGNATURES = {b"\x1f\x8b\x08": ".gz", b"BZh": ".bz2"}


class FileError(Exception):
    pass


@contextlib.contextmanager
def _blaming(action: str, path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The readers raise a dozen kinds for damaged files.
        reason = getattr(error, "strerror", None) or error
        raise FileError(f"cannot {action} {path}: {reason}") from None


def format_of(path: Path) -> str:
    """ ".npy", ".npz" or ".mtx". What `Outputs` saves under another name can be read again."""
    if (suffix := path.suffix.lower()) in (".npy", ".npz"):
        return suffix
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(magic := np.lib.format.MAGIC_PREFIX)) == magic:
                return ".npy"
    return ".mtx"


def read(path: Path) -> Any:
    """An array or a sparse matrix: from .npy, from SciPy's .npz, or else from Matrix Market."""
    with _blaming("read", path):
        match format_of(path):
            case ".npy":
                return np.lib.format.open_memmap(path, mode="r")
            case ".npz":
                import scipy.sparse

                matrix = scipy.sparse.load_npz(path)
                if hasattr(matrix, "check_format"):
                    matrix.check_format()  # SciPy's conversions trust the indices.
                return matrix
        return matrix_market.parse(_unpack(path.read_bytes()))


def _unpack(content: bytes) -> bytes:
    """Goes by the first bytes, since a download often has the wrong name."""
    if suffix := _SIGNATURES.get(content[:3]):
        with _COMPRESSED[suffix](io.BytesIO(content)) as file:
            content = file.read()
    if content.startswith((b"ustar\0", b"ustar  \0"), 257) or content.startswith(b"PK\3\4"):
        raise ValueError("it is a tar or zip archive; unpack it and name the .mtx file inside")
    return content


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
                draft.touch(path.stat().st_mode & 0o777 if path.exists() else 0o666, exist_ok=False)
                self._drafts[path] = draft

    @contextlib.contextmanager
    def open(self, path: Path) -> Iterator[BinaryIO]:
        """For a path that was reserved."""
        with _blaming("write", path), self._drafts.get(path, path).open("wb") as file:
            yield file

    def save(self, path: Path, array: Array) -> None:
        suffix = path.suffix.lower()
        with self.open(path) as file:
            if suffix == ".mtx":
                file.write(matrix_market.spell(array))
            elif suffix in _COMPRESSED and path.stem.lower().endswith(".mtx"):
                with _COMPRESSED[suffix](file, "wb") as packed:
                    packed.write(matrix_market.spell(array))
            else:
                np.save(file, array)
