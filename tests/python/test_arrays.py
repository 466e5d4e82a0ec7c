"""What the package takes as an array, and what it gives back."""

import pickle
import sys

import grpc
import hypothesis.extra.numpy as arrays
import numpy as np
import pytest
from hypothesis import given

import headrace
from headrace import _arrays

DTYPES = (
    arrays.boolean_dtypes()
    | arrays.integer_dtypes()
    | arrays.unsigned_integer_dtypes()
    | arrays.floating_dtypes()
)
ANY_ARRAY = arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, max_dims=4, min_side=0))
CUBE = np.arange(24.0).reshape(2, 3, 4)


def assert_same_bits(actual, expected):
    native = expected.astype(expected.dtype.newbyteorder("="))
    assert (actual.dtype, actual.shape) == (native.dtype, native.shape)
    assert actual.tobytes() == native.tobytes()
    assert actual.flags.writeable


@given(ANY_ARRAY)
def test_any_dtype_byte_order_and_shape_comes_back_bit_for_bit(gpu, array):
    assert_same_bits(gpu.put(array).numpy(), array)
    assert_same_bits(gpu.gather("a", {"a": array}), array)


@pytest.mark.parametrize(
    "value",
    [
        np.asfortranarray(CUBE),
        CUBE[::-1, :, ::2],
        np.broadcast_to(CUBE[0, 0], (5, 4)),
        np.frombuffer(b"x" + CUBE.tobytes(), offset=1),
        [[1, 2], [3, 4]],
        range(3),
        memoryview(b"bytes"),
    ],
    ids=["fortran", "strided", "broadcast", "read-only unaligned", "list", "range", "buffer"],
)
def test_takes_whatever_numpy_can_view(gpu, value):
    assert_same_bits(gpu.put(value).numpy(), np.asarray(value))
    assert_same_bits(gpu.gather("a", {"a": value}), np.asarray(value))


def test_takes_pytorch_tensors(gpu):
    torch = pytest.importorskip("torch")
    tensor = torch.arange(6.0).reshape(2, 3).T.requires_grad_()

    assert_same_bits(gpu.put(tensor).numpy(), tensor.detach().numpy())
    assert_same_bits(gpu.gather("float32(a)", {"a": tensor.bfloat16()}), tensor.detach().numpy())


def test_bfloat16_is_widened_only_where_numpy_lacks_it(gpu, monkeypatch, request):
    values = np.array([1.5, -np.inf, 3e38], pytest.importorskip("ml_dtypes").bfloat16)
    stored = gpu.put(values)
    assert_same_bits(stored.numpy(), values)

    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    _arrays.numpy_dtype.cache_clear()
    request.addfinalizer(_arrays.numpy_dtype.cache_clear)
    assert_same_bits(stored.numpy(), values.astype(np.float32))


@pytest.mark.parametrize("scalar", [2, 2.0, True, np.float64(2), np.int8(2), np.array(2.0)])
def test_python_numbers_are_weak_and_numpys_are_not(gpu, scalar):
    for a in (np.ones(2, np.float32), np.ones(2, np.uint8)):
        assert_same_bits(gpu.gather("a * s", {"a": a, "s": scalar}), a * scalar)


@pytest.mark.parametrize(
    ("call", "text"),
    [
        (lambda gpu: gpu.put(np.ones(2, complex)), "dtype complex128"),
        (lambda gpu: gpu.put([[1], [2, 3]]), "nothing that NumPy can view"),
        (lambda gpu: gpu.gather("a", {"a": None}), "argument 'a' is of type NoneType"),
        (lambda gpu: gpu.gather("a", {"a": 2**64}), "fits int64 or uint64"),
        (lambda gpu: gpu.gather("a", [1]), "expected a dict"),
        (lambda gpu: gpu.gather("1", mode="Clip"), "expected one of raise, wrap, clip, fill"),
        (lambda gpu: gpu.gather("1", timeout=float("nan")), "timeout is nan"),
        (lambda gpu: gpu.im2col(CUBE, 2.5), "kernel is 2.5"),
        (lambda gpu: gpu.im2col(CUBE, 2, padding=2**63), "fits int64"),
        (lambda gpu: gpu.im2col(CUBE, 2, padding=[(1, 2, 3)]), "(low, high) pair"),
        (lambda gpu: gpu.im2col(CUBE, 2, padding="full"), "padding is 'full'"),
        (lambda gpu: gpu.solve(np.eye(2), 1), "expected a SciPy sparse matrix"),
        (lambda gpu: gpu.solve(headrace.Grid((2, 2), boundary="open"), 1), "'open'"),
        (lambda gpu: gpu.put(CUBE).reshape(5, -1), "24 elements"),
    ],
)
def test_what_fits_no_message_is_invalid_and_named(gpu, call, text):
    with pytest.raises(headrace.Error) as caught:
        call(gpu)

    error = pickle.loads(pickle.dumps(caught.value))
    assert error.code == grpc.StatusCode.INVALID_ARGUMENT
    assert text in str(error)
