"""Each operation on each dtype, known answers, errors and limits."""

import itertools
import re

import grpc
import numpy as np
import pytest
from gather_reference import (
    DTYPES,
    EXACT_BINARY,
    EXACT_UNARY,
    OPERATORS,
    REDUCTIONS,
    ROUNDED_UNARY,
    assert_as_numpy,
    edge_values,
    evaluate,
)

import headrace

INVALID = grpc.StatusCode.INVALID_ARGUMENT
OUT_OF_RANGE = grpc.StatusCode.OUT_OF_RANGE


def assert_fails(gpu, text, arguments, code, message, **options):
    with pytest.raises(headrace.Error, match=re.escape(message)) as failure:
        gpu.gather(text, arguments, **options)
    assert failure.value.code == code


def assert_each_as_numpy(gpu, texts, arguments):
    """Those that NumPy refuses must be refused."""
    accepted = []
    for text in texts:
        try:
            evaluate(text, arguments)
            accepted.append(text)
        except (TypeError, OverflowError):
            assert_fails(gpu, text, arguments, INVALID, "line 1")
    assert_as_numpy(gpu, ", ".join(accepted), arguments)


def binary(a, b):
    calls = [f"{name}({a}, {b})" for name in [*EXACT_BINARY, "copysign"]]
    return [f"{a} {operator} {b}" for operator in OPERATORS] + calls


@pytest.mark.parametrize(("left", "right"), [*itertools.combinations_with_replacement(DTYPES, 2)])
def test_two_arrays(gpu, left, right):
    arguments = {"a": edge_values(left)[:, None], "b": edge_values(right)}
    assert_each_as_numpy(gpu, [*binary("a", "b"), "where(a, a, b)", "clip(a, b, 5)"], arguments)


@pytest.mark.parametrize("dtype", DTYPES)
def test_an_array_and_a_plain_number(gpu, dtype):
    for number in (3, -7, 300, 2.5, True):
        arguments = {"a": edge_values(dtype), "n": number}
        assert_each_as_numpy(gpu, binary("a", "n") + binary("n", "a"), arguments)


@pytest.mark.parametrize("dtype", DTYPES)
def test_one_array(gpu, dtype):
    texts = [f"{name}(a)" for name in [*"+-~", *EXACT_UNARY, *DTYPES, *REDUCTIONS[2:]]]
    texts += ["a ** 2", "clip(a, -1, 300)", "clip(a, None, 1)", "a * sqrt(2)"]
    if dtype == "bool":  # Refused, as by NumPy before 2.6.
        texts.remove("+(a)")
        assert_fails(gpu, "+a", {"a": edge_values(dtype)}, INVALID, "not defined for bool")
    assert_each_as_numpy(gpu, texts, {"a": edge_values(dtype)})


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_functions_are_within_4_ulp(gpu, dtype):
    random = np.random.default_rng(1)
    a = np.append(
        random.normal(size=2000) * random.choice([0.01, 1, 30], 2000), [0, np.inf, np.nan]
    )
    narrow = {"a": a.astype(dtype), "b": random.permutation(a).astype(dtype)}
    texts = [f"{name}(a)" for name in ROUNDED_UNARY] + ["arctan2(a, b)", "hypot(a, b)", "a ** b"]
    texts += [f"a ** {exponent}" for exponent in (0, 1, 3, 4, 12, -1, -7, 0.5, 1.5)]
    wide = {name: value.astype(np.longdouble) for name, value in narrow.items()}
    truths = evaluate(", ".join(texts), wide) + evaluate("erf(float64(a))", narrow)

    results = gpu.gather(", ".join([*texts, "erf(a)"]), narrow)

    for text, ours, truth in zip([*texts, "erf"], results, truths, strict=True):
        with np.errstate(all="ignore"):
            rounded = truth.astype(dtype)
            near = np.abs(ours - truth) <= 4 * np.abs(np.spacing(rounded))
        assert ours.dtype == dtype
        assert np.all(near | (ours == rounded) | (np.isnan(ours) & np.isnan(rounded))), text


def test_integers_become_the_smallest_float(gpu):
    arguments = {name: np.array([1, 2], name) for name in ("i1", "u1", "i2", "u4")}
    text = "exp(i1), hypot(i1, u1), sin(i2), log(u4), arctan2(i1, 2.0), i1 ** u1"
    assert_as_numpy(gpu, text, arguments, rtol=2e-3)


@pytest.mark.parametrize(
    ("a", "operator", "b", "expected"),
    [
        (-7, "//", 2, -4),
        (-7, "%", 2, 1),
        (5, "//", 0, 0),
        (5, "%", 0, 0),
        (-(2**31), "//", -1, -(2**31)),
        (1, "<<", 32, 0),
        (1.0, "//", 0.1, 9.0),
    ],
)
def test_known_answers(gpu, a, operator, b, expected):
    dtype = np.int32 if isinstance(a, int) else np.float64
    assert gpu.gather(f"a {operator} b", {"a": dtype(a), "b": dtype(b)}) == expected


@pytest.mark.parametrize(
    "text",
    [
        "-7 // 2, -7 % 2, 7 % -2, 1.0 // 0.1, -2 ** 2, 2 ** -1, 2 ** 3 ** 2, (-1) ** 1001, 0 ** 0",
        "1 << 62, -9 >> 1, -9 >> 500, 0x_ff & ~0b11, 0o17 | 1_000, True & True, True + True, 1e-3",
        "10 ** 20 / 3, 2 ** 64 - 1, 3 > 2.5, .5 + 1., np.sqrt(2), int32(-3.7), bool(5)",
        "2**53 + 1 > 2.0**53, 2.0**53 == 2**53 + 1, -1e19 >= -(10**19) + 1, 0.5 <= 0.5, inf == inf",
    ],
)
def test_plain_numbers_follow_python(gpu, text):
    assert_as_numpy(gpu, text, {})


def test_no_multiply_add_is_fused_and_nan_spreads(gpu):
    x = np.random.default_rng(1).random(1000, np.float32)
    zeros, least = gpu.gather("sqrt(x * x - x * x), minimum(nan, 1)", {"x": x})
    assert not zeros.any()
    assert np.isnan(least)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_zeros_have_numpys_sign(gpu, dtype):
    text = "clip(z[0], 0, 1), clip(z[0], -1, 0), clip(-z[0], -0.0, 1), sum(z, 1), mean(z, 1)"
    for rows in (5, 100_000):  # Either side of the size from which short sums are written out.
        arguments = {"z": np.full((rows, 3), -0.0, dtype)}
        for ours, theirs in zip(
            gpu.gather(text, arguments), evaluate(text, arguments), strict=True
        ):
            assert ours.tobytes() == theirs.tobytes()


@pytest.mark.parametrize("rows", [5, 100_000])
def test_short_reductions_do_not_overflow_on_the_way(gpu, rows):
    x = np.tile(np.array([-3e38, 0, 3e38, 3e38], np.float32), (rows, 1))
    total, mean = gpu.gather("sum(x, axis=1), mean(abs(x), axis=1)", {"x": x})
    assert (total == x[0, 2]).all()
    assert (mean == x[0, 2] * 0.75).all()


def test_numpy_integers_bound_slices_and_name_axes(gpu):
    a = np.arange(24).reshape(4, 6)
    text = "a[k:], a[:, -k : 2 * k + 1], a[::j], sum(a, axis=j), a[int8(1) : u], float32(a) * k"
    for k in (2, 3):
        assert_as_numpy(gpu, text, {"a": a, "k": np.int64(k), "j": np.int8(-1), "u": np.uint8(200)})
    assert_fails(gpu, "a[u + u:]", {"a": a, "u": np.uint8(200)}, INVALID, "a plain integer")


def test_values_move_bit_for_bit(gpu):
    bits = np.array([0x7FF0_0000_0000_0123, 1 << 63, 0x7FF0 << 48, 2**53 + 1], np.uint64)
    for a in (bits.view(np.float64), bits.view(np.int64), bits.view(np.float16)):
        assert gpu.gather("where(True, a[::-1], a)", {"a": a}).tobytes() == a[::-1].tobytes()


@pytest.mark.parametrize("dtype", DTYPES[1:9])
def test_index_modes_at_the_ends_of_each_dtype(gpu, dtype):
    a, i = np.arange(10, 15), edge_values(dtype)
    exact = [int(k) for k in i]
    expected = {
        "wrap": [a[k % 5] for k in exact],
        "clip": [a[min(max(k, 0), 4)] for k in exact],
        "fill": [a[k] if 0 <= k < 5 else -9 for k in exact],
    }
    for mode, values in expected.items():
        assert gpu.gather("a[i]", {"a": a, "i": i}, mode=mode, fill=-9).tolist() == values
    last = i[-2:]
    assert_fails(gpu, "a[i]", {"a": a, "i": last}, OUT_OF_RANGE, f"index {last[0]} at position 0")


@pytest.mark.parametrize("dtype", ["int32", "uint8"])
def test_padding_passes_through_a_nested_index(gpu, dtype):
    arguments = {"a": np.arange(1.0, 300), "p": np.array([1, 2], dtype), "i": np.array([0, -1])}
    for fill in (0, np.nan):
        np.testing.assert_equal(gpu.gather("a[p[i]]", arguments, mode="fill", fill=fill), [2, fill])
    assert_fails(gpu, "p[i]", arguments, INVALID, "fill: nan does not", mode="fill", fill=np.nan)


def test_segments_of_no_elements_cost_nothing_and_are_checked(gpu):
    text, wide = "segment_sum(e, o)", np.zeros((0, 2**40), np.uint8)
    assert gpu.gather(text, {"e": wide, "o": np.array([0])}).shape == wide.shape
    arguments = {"e": np.zeros((4, 0)), "o": np.array([0, 9, 2])}
    assert_fails(gpu, text, arguments, INVALID, "offsets has 9 at position 1")


@pytest.mark.parametrize("shape", [(3, 70, 40), (130, 5, 2100), (2, 4100, 2056)])
def test_long_rows_in_every_direction(gpu, shape):
    """The last is large enough for vectors."""
    random = np.random.default_rng(1)
    arguments = {
        "x": random.integers(-99, 99, shape, np.int16),
        "i": random.integers(-shape[1], shape[1], shape[1]),
        "o": np.array([0, 0, 3, shape[1] - 2, shape[1]]),
    }
    for text in (
        "sum(x, 0), max(x, 1), argmin(x, 2), argmax(x, 1), mean(x, (0, 2)), argmax(x), sum(x)",
        "x[:, i] * i[:, None] - x[0, 0], x[:, 1:, ::-2], segment_mean(x[1, i], o)",
    ):
        assert_as_numpy(gpu, text, arguments)


def test_forces_over_a_neighbour_list(gpu):
    random = np.random.default_rng(1)
    for atoms in (50, 5000):  # Either side of the size from which short sums are written out.
        i = np.sort(random.integers(0, atoms, 20 * atoms))
        arguments = {
            "x": random.random((atoms, 3)) * 100,
            "i": i,
            "j": (i + random.integers(1, atoms, len(i))) % atoms,
            "offsets": np.searchsorted(i, np.arange(atoms + 1)),
        }
        text = """d = x[i] - x[j]; r2 = sum(d * d, axis=-1); s = r2 ** -3
                  segment_sum((24 * (2 * s * s - s) / r2)[:, None] * d, offsets), mean(s)"""
        assert_as_numpy(gpu, text, arguments, rtol=1e-9)


ARGUMENTS = {
    "a": np.arange(6, dtype=np.float32).reshape(2, 3),
    "u": np.ones(2, np.uint8),
    "i": np.array([[0, 1], [-3, 5]]),
    "none": np.zeros(0),
    "weights": np.ones(3),
}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a + * 2", "line 1, column 5: expected a name"),
        (
            "t = a\n(t +\n  wieghts)",
            "line 3, column 3: unknown name 'wieghts'; did you mean 'weights'",
        ),
        ("sqr(a)", "did you mean 'sqrt'?"),
        ("sum(a, axes=0)", "did you mean 'axis'?"),
        ("", "found the end of the text"),
        ("t = a", "and then the result"),
        ("a.sum()", "write sum(x)"),
        ("0 < a < 1", "do not chain"),
        ("a + u", "(2, 3) and (2,) do not broadcast"),
        ("u + 300", "300 does not fit uint8"),
        ("i ** -1", "exponent -1"),
        ("(2 ** i)[0]", "exponent -3 at position (1, 0)"),
        ("min(none)", "has no minimum"),
        ("max(a, a)", "maximum take two arrays"),
        ("sum(a, axis=2)", "axis is 2"),
        ("a[a > 0]", "is bool"),
        ("a[0, 0, 0]", "2 axes, but 3 indices"),
        ("a[::0]", "step"),
        ("a[u:]", "expected a plain integer"),
        ("bfloat16(a) + 1", "not defined for bfloat16"),
        ("segment_sum(a, weights)", "expected a vector of integers"),
        ("9**9**9", "limit of 2**100"),
        ("1 << 10**9", "limit of 2**100"),
        pytest.param("(" * 5000, "deeper than the limit", id="depth"),
        pytest.param("a" + " " * 70_000, "bytes; the limit", id="length"),
        pytest.param("a" + "+a" * 5000, "limit of 4096 operations", id="nodes"),
        pytest.param("a = a - mean(a);" * 200 + "a", "kernels; the limit", id="kernels"),
    ],
)
def test_mistakes_are_explained(gpu, text, message):
    assert_fails(gpu, text, ARGUMENTS, INVALID, message)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "a[:, i]",
            "index 5 at position (1, 1) is out of range for axis 1 of 'a'; expected -3 to 2",
        ),
        (
            "(a + 1)[i]",
            "index -3 at position (1, 0) is out of range for axis 0 of the result of '+'",
        ),
        ("a[2]", "column 2: index 2 is out of range"),
        ("none[u]", "is empty"),
    ],
)
def test_bad_indices_are_named(gpu, text, message):
    assert_fails(gpu, text, ARGUMENTS, OUT_OF_RANGE, message)


def test_a_fused_value_has_a_size_limit(gpu):
    arguments = {"x": np.ones(10_000, np.int8)}
    assert_fails(gpu, "sum(x[:, None, None] * x[:, None] * x)", arguments, INVALID, "elements")


def test_long_texts_stay_cheap(gpu):
    t = np.ones(3)
    assert gpu.gather("t = t + t\n" * 60 + "t", {"t": t}).tolist() == [2.0**60] * 3
    assert gpu.gather("t" + " + t" * 1500, {"t": t}).tolist() == [1501] * 3
