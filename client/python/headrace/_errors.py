"""The one exception that the package raises."""

import reprlib

import grpc


class Error(Exception):
    """A failed call. `code` tells the kinds apart, and `message` says what to change.

    `retry_after` is the seconds that a busy server asked its caller to wait, if it did.
    """

    def __init__(
        self, code: grpc.StatusCode, message: str, retry_after: float | None = None
    ) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.retry_after = retry_after

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


def invalid(message: str) -> Error:
    return Error(grpc.StatusCode.INVALID_ARGUMENT, message)


def unexpected(name: str, value: object, expected: str) -> Error:
    return invalid(f"{name} is {reprlib.repr(value)}; expected {expected}")
