"""Handles to what a server stores."""

import math
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from headrace import _options, _transfers
from headrace._arrays import Array, HostTensor, numpy_dtype
from headrace._errors import unexpected
from headrace._leases import Lease
from headrace._transport import Deadline

if TYPE_CHECKING:
    from headrace._connection import Connection

StoredT = TypeVar("StoredT", bound="Stored")


class Stored:
    """Lives on the server until it is freed, its last handle goes, or its connection closes."""

    def __init__(self, connection: "Connection", lease: Lease, shape: tuple[int, ...]) -> None:
        self._connection = connection  # Stays open while it has handles.
        self._lease = lease
        self.shape = shape

    @property
    def id(self) -> str:
        """Its name in the protocol."""
        return self._lease.id

    def free(self) -> None:
        """Frees it now, for its reshaped views too. Calls that already use it finish first."""
        self._lease.drop()
        self._lease.leases.settle()

    def __enter__(self: StoredT) -> StoredT:
        return self

    def __exit__(self, *exception: object) -> None:
        self.free()


class StoredOperator(Stored):
    """A grid or a matrix that keeps its set-up from one solve to the next."""

    def __repr__(self) -> str:
        return f"StoredOperator(shape={self.shape})"


class StoredTensor(Stored):
    """An immutable array on the server. It goes wherever an array goes."""

    def __init__(
        self, connection: "Connection", lease: Lease, shape: tuple[int, ...], code: Any
    ) -> None:
        super().__init__(connection, lease, shape)
        self._code = code

    @property
    def dtype(self) -> np.dtype[Any]:
        return numpy_dtype(self._code)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def numpy(
        self, *, timeout: float | None = None, progress: _transfers.TransferProgress | None = None
    ) -> Array:
        """Downloads a writable copy. `progress` is called with the bytes done and their total."""
        _options.callback("progress", progress)
        tensor = HostTensor.empty(self._code, self.shape)
        transport = self._lease.leases.transport
        _transfers.download(transport, self.id, tensor, Deadline(timeout), progress)
        return tensor.numpy()

    def reshape(self, *shape: _options.PerAxis) -> "StoredTensor":
        """A view of the same elements. One entry of `shape` may be -1."""
        wanted = shape_argument(shape)
        try:
            resolved = np.empty(self.shape, np.dtype([])).reshape(wanted).shape  # Holds no bytes.
        except ValueError:
            raise unexpected("shape", wanted, f"one that holds {self.size} elements") from None
        return StoredTensor(self._connection, self._lease, resolved, self._code)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a stored tensor cannot become an array without a download")
        return np.asarray(self.numpy(), dtype)

    def __repr__(self) -> str:
        return f"StoredTensor(shape={self.shape}, dtype={self.dtype})"


def shape_argument(arguments: tuple[_options.PerAxis, ...]) -> tuple[int, ...]:
    """Takes `reshape(2, 3)` and `reshape((2, 3))` alike."""
    return tuple(_options.integers("shape", arguments[0] if len(arguments) == 1 else arguments))
