"""Solves ∇²u = f with unequal spacings and clamp-to-edge walls, by red-black sweeps and `auto`."""

import numpy as np
from common import connect, show

import headrace

shape, spacing = (96, 160), (0.02, 0.0125)
y, x = ((np.arange(n) + 0.5) / n for n in shape)
u = np.outer(np.cos(np.pi * y), np.cos(2 * np.pi * x))

# The five-point Laplacian of u, whose neighbours beyond a wall are the edge cells themselves.
clamped = np.pad(u, 1, mode="edge")
f = (
    np.diff(clamped[:, 1:-1], 2, axis=0) / spacing[0] ** 2
    + np.diff(clamped[1:-1], 2, axis=1) / spacing[1] ** 2
)

grid = headrace.Grid(shape, spacing, boundary="neumann")  # The operator is -∇², so b = -f.
with connect() as gpu:
    swept = gpu.solve(grid, -f, sweeps=500)
    solved = gpu.solve(grid, -f)

print(f"error after 500 sweeps: {np.abs(swept.x - u).max():.1e}")
print(f"error after {solved.iterations} iterations of auto: {np.abs(solved.x - u).max():.1e}")
np.testing.assert_allclose(solved.x, u, atol=1e-6)
assert np.abs(swept.x - u).max() < 0.9 * np.abs(u).max()
show(f=f, sweeps=swept.x, auto=solved.x)
