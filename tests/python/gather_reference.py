"""The gather language by way of NumPy and `eval`."""

import itertools

import numpy as np
import scipy.special

DTYPES = [
    *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
    *("float16", "float32", "float64"),
]
OPERATORS = [*"+-*/%&|^<>", "//", "<<", ">>", "<=", ">=", "==", "!="]
EXACT_UNARY = [
    "abs",
    "sign",
    "sqrt",
    "floor",
    "ceil",
    "trunc",
    "round",
    "isnan",
    "isinf",
    "isfinite",
]
EXACT_BINARY = ["minimum", "maximum", "fmod"]
ROUNDED_UNARY = [
    *("exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh"),
    *("arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh"),
]
REDUCTIONS = ["sum", "mean", "min", "max", "argmin", "argmax"]


def cast_to(dtype):
    def cast(x):
        if type(x) is int:
            return np.dtype(dtype).type(x)
        x = np.asarray(x)
        if x.dtype.kind != "f" or np.dtype(dtype).kind not in "iu":
            return x.astype(dtype)
        limits = np.iinfo(dtype)
        whole = [int(v) for v in np.nan_to_num(x.astype(np.float64)).flat]
        return np.array([min(max(v, limits.min), limits.max) for v in whole], dtype).reshape(
            x.shape
        )

    return cast


def by_segments(reduce):
    def segmented(values, offsets):
        like = reduce(np.ones((1, *values.shape[1:]), values.dtype), axis=0)
        out = np.zeros((len(offsets) - 1, *like.shape), like.dtype)
        for k, (begin, end) in enumerate(itertools.pairwise(offsets)):
            if begin < end:
                out[k] = reduce(values[begin:end], axis=0)
        return out

    return segmented


NUMPY_NAMES = ["where", "clip", "copysign", "arctan2", "hypot", "pi", "inf", "nan"]
NUMPY_NAMES += EXACT_UNARY + EXACT_BINARY + ROUNDED_UNARY + REDUCTIONS
NAMES = {
    **{name: getattr(np, name) for name in NUMPY_NAMES},
    **{name: cast_to(name) for name in DTYPES},
    **{f"segment_{name}": by_segments(getattr(np, name)) for name in REDUCTIONS[:4]},
    "erf": scipy.special.erf,
    "np": np,
}


def evaluate(text, arguments):
    """The results, as a list of arrays."""
    *statements, last = text.replace(";", "\n").splitlines()
    names = {**NAMES, **arguments}
    with np.errstate(all="ignore"):
        exec("\n".join(statement.strip() for statement in statements), names)
        results = eval(last.strip(), names)
    return [np.asarray(r) for r in (results if isinstance(results, tuple) else [results])]


def assert_as_numpy(gpu, text, arguments, **tolerances):
    results = gpu.gather(text, arguments)
    results = results if isinstance(results, tuple) else [results]
    for k, (ours, theirs) in enumerate(zip(results, evaluate(text, arguments), strict=True)):
        context = f"result {k} of {text}"
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), context
        if tolerances:
            np.testing.assert_allclose(ours, theirs, err_msg=context, **tolerances)
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=context)


def edge_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if np.dtype(dtype).kind == "f":
        limits = np.finfo(dtype)
        extremes = [limits.max, limits.min, limits.smallest_subnormal, np.inf, -np.inf, np.nan]
        return np.array([0, -0.0, 0.1, 0.5, 1, -1, 2.5, -3.5, 7, 300.75, *extremes], dtype)
    limits = np.iinfo(dtype)
    small = np.array([0, 1, 2, 3, 7, 8, 31, 32, 63, 64, -1, -2, -7]).astype(dtype)
    return np.append(small, np.array([limits.min, limits.max, limits.max // 2 + 1], dtype))
