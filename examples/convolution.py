"""Convolves an image with a bank of filters: im2col, then a fused sum, in one round trip."""

import numpy as np
import scipy.ndimage
from common import connect, show

y, x = np.mgrid[-1:1:256j, -1:1:256j]
image = ((np.hypot(x, y) < 0.7) ^ (np.abs(x) + np.abs(y) < 0.5)).astype(np.float32)
sobel = np.outer([1, 2, 1], [-1, 0, 1]).astype(np.float32)
filters = np.stack([sobel, sobel.T])

with connect() as gpu, gpu.batch() as batch:
    # One row of nine cells for each pixel. The patches never leave the device.
    patches = batch.im2col(image[None, None], kernel=3, padding="same", layout="rows")
    pending = batch.gather("sum(p * w, axis=-1)", {"p": patches, "w": filters.reshape(2, 1, 9)})
    batch.fetch(pending)
edges = pending.result().reshape(2, 256, 256)

for result, weights in zip(edges, filters, strict=True):
    np.testing.assert_array_equal(result, scipy.ndimage.correlate(image, weights, mode="constant"))
show(image=image, across=edges[0], down=edges[1])
