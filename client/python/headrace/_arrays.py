"""Between NumPy's arrays and the protocol's tensors."""

import functools
import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace._errors import invalid
from headrace.v1 import tensor_pb2

Array = NDArray[Any]

_CODES: dict[str, Any] = {
    name.removeprefix("DTYPE_").lower(): code for name, code in tensor_pb2.DType.items() if code
}
# As they cross the wire. NumPy has no bfloat16, so that travels as its bits.
_WIRE_DTYPES: dict[int, np.dtype[Any]] = {
    code: np.dtype("uint16" if name == "bfloat16" else name).newbyteorder("<")
    for name, code in _CODES.items()
}


@dataclass
class HostTensor:
    """A tensor in this process, laid out as the protocol wants it."""

    code: Any  # A tensor_pb2.DType.
    cells: Array  # Row-major and little-endian.

    @classmethod
    def of(cls, name: str, value: object) -> "HostTensor":
        """Views `value`, or copies it if it is laid out otherwise. `name` is for errors."""
        torch = sys.modules.get("torch")
        if torch is not None and isinstance(value, torch.Tensor):
            value = value.detach()
            if value.dtype == torch.bfloat16:
                bits = cls.of(name, value.view(torch.int16))
                return cls(tensor_pb2.DTYPE_BFLOAT16, bits.cells)
        array = as_array(name, value)
        code = _code_of(array.dtype)
        if array.dtype == object and not isinstance(value, np.ndarray | list | tuple):
            hint = "; its .x is one" if hasattr(value, "x") else ""
            raise invalid(f"{name} is of type {type(value).__name__}; expected an array{hint}")
        if code is None:
            raise invalid(f"{name} has dtype {array.dtype}; expected one of {', '.join(_CODES)}")
        if code == tensor_pb2.DTYPE_BFLOAT16:
            array = array.view(np.uint16)
        return cls(code, np.asarray(array, _WIRE_DTYPES[code], order="C"))

    @classmethod
    def empty(cls, code: Any, shape: tuple[int, ...]) -> "HostTensor":
        return cls(code, np.empty(shape, _WIRE_DTYPES[code]))

    @classmethod
    def from_message(cls, tensor: tensor_pb2.Tensor) -> "HostTensor":
        cells = np.frombuffer(tensor.data, _WIRE_DTYPES[tensor.dtype])
        return cls(tensor.dtype, cells.reshape(tensor.shape[:]).copy())

    def flat_bytes(self) -> NDArray[np.uint8]:
        return self.cells.reshape(-1).view(np.uint8)

    def numpy(self) -> Array:
        dtype = numpy_dtype(self.code)
        if dtype.itemsize == self.cells.itemsize:
            return np.asarray(self.cells, self.cells.dtype.newbyteorder("=")).view(dtype)
        widened = self.cells.astype(np.uint32)
        widened <<= 16
        return widened.view(dtype)


def as_array(name: str, value: object) -> Array:
    try:
        return np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise invalid(f"{name} is nothing that NumPy can view: {error}") from None


def size_bytes(code: int, shape: tuple[int, ...]) -> int:
    return math.prod(shape) * _WIRE_DTYPES[code].itemsize


@functools.cache
def numpy_dtype(code: int) -> np.dtype[Any]:
    """The dtype of results. Without ml_dtypes, bfloat16 is widened to float32, which is exact."""
    if code != tensor_pb2.DTYPE_BFLOAT16:
        return _WIRE_DTYPES[code].newbyteorder("=")
    try:
        import ml_dtypes
    except ImportError:
        return np.dtype(np.float32)
    bfloat16: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return bfloat16


@functools.lru_cache(maxsize=64)  # NumPy takes microseconds to name a dtype.
def _code_of(dtype: np.dtype[Any]) -> Any:
    return _CODES.get(dtype.name)
