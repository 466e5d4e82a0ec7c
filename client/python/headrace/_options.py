"""Turns callers' options into the protocol's fields.

Only what cannot be put into a message is refused here. The server checks the rest.
"""

import numbers
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from headrace._errors import unexpected
from headrace.v1.im2col_pb2 import Window
from headrace.v1.tensor_pb2 import Number

PerAxis = int | Sequence[int]
Padding = int | str | Sequence[int | Sequence[int]]


class Choice:
    """An enum of the protocol, by the names that Python users know: METHOD_CG is "cg"."""

    def __init__(self, name: str, enum: Any) -> None:
        self._name = name
        self._values = {key[len(name) + 1 :].lower(): value for key, value in enum.items() if value}
        self._names: dict[object, str] = {value: key for key, value in self._values.items()}
        self.names = list(self._values)

    def value(self, name: object) -> Any:
        if not isinstance(name, str) or name not in self._values:
            raise unexpected(self._name, name, f"one of {', '.join(self.names)}")
        return self._values[name]

    def name(self, value: object) -> str:
        return self._names.get(value, "unknown")


LAYOUT = Choice("layout", Window.Layout)
PAD_MODE = Choice("pad_mode", Window.PadMode)


def integer(name: str, value: Any) -> int:
    try:
        whole = operator.index(value)
    except TypeError:
        raise unexpected(name, value, "an integer") from None
    if not -(2**63) <= whole < 2**63:
        raise unexpected(name, value, "an integer that fits int64")
    return whole


def real(name: str, value: object) -> float:
    if type(value) is float:
        return value
    value = _python_scalar(value)
    if not isinstance(value, numbers.Real):
        raise unexpected(name, value, "a number")
    try:
        return float(value)
    except OverflowError:
        raise unexpected(name, value, "a number that fits float64") from None


def number(name: str, value: object) -> Number:
    value = _python_scalar(value)
    if isinstance(value, bool):
        return Number(boolean=value)
    if not isinstance(value, int):
        return Number(real=real(name, value))
    if not -(2**63) <= value < 2**64:
        raise unexpected(name, value, "an integer that fits int64 or uint64, or a float")
    return Number(integer=value) if value < 2**63 else Number(unsigned_integer=value)


def callback(name: str, value: object) -> None:
    if value is not None and not callable(value):
        raise unexpected(name, value, "a function, or None")


def is_sequence(value: object) -> bool:
    return isinstance(value, (tuple, list, range)) or (
        isinstance(value, np.ndarray) and value.ndim > 0
    )


def per_axis(value: Any) -> list[Any]:
    """One entry for all axes, or one for each."""
    return list(value) if is_sequence(value) else [value]


def integers(name: str, value: object) -> list[int]:
    return [integer(name, entry) for entry in per_axis(value)]


def low_and_high(name: str, entry: Any) -> tuple[Any, Any]:
    """One axis's entry: a pair, or one value for both ends."""
    if not is_sequence(entry):
        return entry, entry
    if len(entry) != 2:
        raise unexpected(f"an entry of {name}", entry, "one value or a (low, high) pair")
    return entry[0], entry[1]


def window(
    kernel: PerAxis,
    stride: PerAxis,
    padding: Padding,
    dilation: PerAxis,
    layout: str,
    channels_last: bool,
    pad_mode: str,
) -> Window:
    message = Window(
        kernel=integers("kernel", kernel),
        stride=integers("stride", stride),
        dilation=integers("dilation", dilation),
        layout=LAYOUT.value(layout),
        channels_last=bool(channels_last),
        pad_mode=PAD_MODE.value(pad_mode),
    )
    if not isinstance(padding, str):
        for entry in per_axis(padding):
            low, high = low_and_high("padding", entry)
            message.padding.add(low=integer("padding", low), high=integer("padding", high))
    elif padding in ("same", "valid"):
        message.same_padding = padding == "same"
    else:
        raise unexpected("padding", padding, '"same", "valid", or integers')
    return message


def _python_scalar(value: object) -> object:
    if isinstance(value, (np.generic, np.ndarray)) and value.ndim == 0:
        return value.item()
    return value
