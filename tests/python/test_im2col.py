"""im2col and col2im through a real server, against NumPy and PyTorch."""

import math
import os

import grpc
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

import headrace

LAYOUTS = ["columns", "rows", "rows_channels_last"]
PAD_MODES = ["constant", "edge", "reflect", "symmetric", "wrap"]
DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"]

needs_gpu = pytest.mark.skipif(not os.environ.get("HEADRACE_REQUIRE_GPU"), reason="needs a GPU")


def numpy_im2col(x, kernel, stride, padding, dilation, layout, channels_last, pad_mode, fill=0):
    """Every option is spelled out for each axis."""
    rank = len(kernel)
    if channels_last:
        x = np.moveaxis(x, -1, 1)
    constant = {"constant_values": fill} if pad_mode == "constant" else {}
    x = np.pad(x, [(0, 0), (0, 0), *padding], pad_mode, **constant)
    spans = [(k - 1) * d + 1 for k, d in zip(kernel, dilation, strict=True)]
    view = sliding_window_view(x, spans, axis=tuple(range(2, 2 + rank)))
    view = view[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]
    view = view.reshape(*x.shape[:2], -1, math.prod(kernel))
    n, c, windows, taps = view.shape
    if layout == "columns":
        return view.transpose(0, 1, 3, 2).reshape(n, c * taps, windows)
    order = (0, 2, 1, 3) if layout == "rows" else (0, 2, 3, 1)
    return view.transpose(order).reshape(n, windows, c * taps)


@st.composite
def geometries(draw):
    """The images' shape, their spatial size, and the options."""
    rank = draw(st.integers(1, 3))

    def per_axis(values):
        return draw(st.lists(values, min_size=rank, max_size=rank))

    size = per_axis(st.integers(1, [2000, 60, 12][rank - 1]))
    widths = st.integers(0, [40, 8, 3][rank - 1])
    options = {
        "kernel": per_axis(st.integers(1, 6 - rank)),
        "stride": per_axis(st.integers(1, 3)),
        "padding": per_axis(st.tuples(widths, widths)),
        "dilation": per_axis(st.integers(1, 3)),
        "layout": draw(st.sampled_from(LAYOUTS)),
        "channels_last": draw(st.booleans()),
        "pad_mode": draw(st.sampled_from(PAD_MODES)),
    }
    axes = zip(size, options["kernel"], options["padding"], options["dilation"], strict=True)
    assume(all(n + sum(pair) > (k - 1) * d for n, k, pair, d in axes))
    images, channels = draw(st.integers(1, 4)), draw(st.integers(1, 8))
    shape = (images, *size, channels) if options["channels_last"] else (images, channels, *size)
    return shape, size, options


@given(geometries(), st.sampled_from(DTYPES))
def test_im2col_equals_numpy(gpu, geometry, dtype):
    shape, _, options = geometry
    x = np.random.default_rng(0).integers(0, 120, shape).astype(dtype)
    expected = numpy_im2col(x, **options, fill=1)
    np.testing.assert_array_equal(gpu.im2col(x, **options, pad_value=1), expected, strict=True)


@given(geometries())
def test_col2im_is_the_adjoint(gpu, geometry):
    shape, size, options = geometry
    rng = np.random.default_rng(0)
    x = rng.integers(-999, 999, shape).astype(np.float64)  # Whole numbers add up exactly.
    patches = gpu.im2col(x, **options)
    y = rng.integers(-999, 999, patches.shape).astype(np.float64)
    folded = gpu.col2im(y, size, **options)
    assert folded.shape == x.shape
    assert np.vdot(patches, y) == np.vdot(x, folded)


@pytest.mark.parametrize("size", range(1, 9))
@pytest.mark.parametrize("stride", [1, 2, 3])
def test_same_padding_gives_a_window_for_each_stride(gpu, size, stride):
    x = np.arange(1.0, size + 1).reshape(1, 1, size)
    windows = -(-size // stride)
    total = max((windows - 1) * stride + 7 - size, 0)
    spelled_out = gpu.im2col(x, 4, stride, [(total // 2, total - total // 2)], dilation=2)
    assert spelled_out.shape == (1, 4, windows)
    np.testing.assert_array_equal(gpu.im2col(x, 4, stride, "same", dilation=2), spelled_out)


def test_first_patch_in_each_row_layout(gpu):
    x = np.arange(18).reshape(1, 2, 3, 3)
    assert gpu.im2col(x, 2, layout="rows")[0, 0].tolist() == [0, 1, 3, 4, 9, 10, 12, 13]
    patch = gpu.im2col(x, 2, layout="rows_channels_last")[0, 0]
    assert patch.tolist() == [0, 9, 1, 10, 3, 12, 4, 13]


@pytest.mark.parametrize(
    "values",
    [
        np.array([2**53 + 1, -1, 7]),
        np.array([1, np.inf, 1], np.float32),
        np.array([-0.0, 0.0, -0.0]),
        np.array([0x7F800001, 0xFFC12345, 0], np.uint32).view(np.float32),
    ],
)
def test_values_are_moved_exactly(gpu, values):
    patches = gpu.im2col(values.reshape(1, 1, 3), 2, padding="valid", layout="rows")
    assert patches.tobytes() == values[[0, 1, 1, 2]].tobytes()


def test_an_empty_batch_goes_there_and_back(gpu):
    patches = gpu.im2col(np.empty((0, 3, 8, 8), np.float32), 3)
    assert patches.shape == (0, 27, 36)
    assert gpu.col2im(patches, (8, 8), 3).shape == (0, 3, 8, 8)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kernel": 3, "stride": 2}, "spans 3 cells"),
        ({"kernel": 1, "padding": 2**63 - 2}, "padding"),
    ],
)
def test_impossible_windows_are_refused(gpu, options, words):
    with pytest.raises(headrace.Error, match=words) as raised:
        gpu.im2col(np.ones((1, 1, 2)), **options)
    assert raised.value.code == grpc.StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize("name", ["camera.png", "coffee.png"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_photographs_come_back_from_their_patches(gpu, shared_data, name, layout):
    image = pytest.importorskip("PIL.Image")
    x = np.atleast_3d(image.open(shared_data / "images" / name))[None]
    options = {"kernel": (5, 4), "stride": (3, 2), "padding": [(2, 4), (1, 3)], "dilation": (1, 1)}
    options |= {"layout": layout, "channels_last": True, "pad_mode": "reflect"}
    patches = gpu.im2col(x, **options)
    np.testing.assert_array_equal(patches, numpy_im2col(x, **options), strict=True)

    sums = gpu.col2im(patches.astype(np.float32), x.shape[1:3], **options)
    counts = gpu.col2im(np.ones(patches.shape, np.float32), x.shape[1:3], **options)
    np.testing.assert_array_equal(sums / counts, x)


@needs_gpu
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize(
    ("shape", "kernel", "stride", "padding", "dilation"),
    [
        ((2, 3, 224, 224), 7, 2, 3, 1),
        ((3, 96, 14, 14), 3, 1, 1, 1),
        ((2, 3, 224, 224), 16, 16, 0, 1),
        ((2, 5, 61, 83), (3, 4), (2, 3), (4, 1), (3, 2)),
    ],
)
def test_equals_torch_unfold_and_fold(gpu, dtype, shape, kernel, stride, padding, dilation):
    torch = pytest.importorskip("torch")
    options = {"stride": stride, "padding": padding, "dilation": dilation}
    x = np.random.default_rng(0).standard_normal(shape).astype(dtype)
    unfolded = torch.nn.functional.unfold(torch.from_numpy(x).cuda(), kernel, **options)
    y = torch.randn_like(unfolded)
    folded = torch.nn.functional.fold(y, shape[2:], kernel, **options).cpu().numpy()
    for layout, order in [("columns", (0, 1, 2)), ("rows", (0, 2, 1))]:
        patches = gpu.im2col(x, kernel, **options, layout=layout)
        np.testing.assert_array_equal(patches, unfolded.cpu().numpy().transpose(order))
        images = gpu.col2im(
            y.cpu().numpy().transpose(order), shape[2:], kernel, **options, layout=layout
        )
        np.testing.assert_array_equal(images, folded)


@pytest.mark.parametrize("layout", ["columns", pytest.param("rows", marks=needs_gpu)])
def test_patches_beyond_two_billion_cells_end_right(gpu, layout):
    x = np.random.default_rng(0).integers(0, 256, (1, 64, 2048, 2048), np.uint8)
    image = gpu.put(x)
    patches = gpu.im2col(image, 3, padding=1, layout=layout, keep=True)
    assert math.prod(patches.shape) == 2_415_919_104
    expected = numpy_im2col(
        x[:, :, -4:], (3, 3), (1, 1), [(1, 1)] * 2, (1, 1), layout, False, "constant"
    )
    last = gpu.gather("p[i]", {"p": patches.reshape(-1), "i": np.arange(-4096, 0)})
    np.testing.assert_array_equal(last, expected.reshape(-1)[-4096:])
    patches.free()
    image.free()
