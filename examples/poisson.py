"""Solves ∇²u = f with unequal spacings and clamp-to-edge walls, by red-black sweeps and `auto`."""

import numpy as np
from common import connect, show

import headrace

shape, spacing = (96, 160), (0.02, 0.0125)
y, x = ((np.arange(n) + 0.5) / n for n in shape)
u = np.outer(np.cos(np.pi * y), np.cos(2 * np.pi * x))


def laplacian(v):
    """By five points, where the neighbours beyond a wall are the edge cells themselves."""
    clamped = np.pad(v, 1, mode="edge")
    down, across = np.diff(clamped[:, 1:-1], 2, axis=0), np.diff(clamped[1:-1], 2, axis=1)
    return down / spacing[0] ** 2 + across / spacing[1] ** 2


f = laplacian(u)
grid = headrace.Grid(shape, spacing, boundary="neumann")  # The operator is -∇², so b = -f.
with connect() as gpu:
    swept = gpu.solve(grid, -f, sweeps=500)
    solved = gpu.solve(grid, -f)

print(f"error after 500 sweeps: {np.abs(swept.x - u).max():.1e}")
print(f"error after {solved.iterations} iterations of auto: {np.abs(solved.x - u).max():.1e}")
np.testing.assert_allclose(solved.x, u, atol=1e-6)

# The same sweeps in NumPy. No cell has a neighbour of its own colour, which gives the diagonal.
red = np.indices(shape).sum(axis=0) % 2 == 0
diagonal = np.where(red, laplacian(1.0 * red), laplacian(1.0 * ~red))
v = np.zeros(shape)
for colour in (red, ~red) * 500:
    v += colour * (f - laplacian(v)) / diagonal
np.testing.assert_allclose(swept.x, v, atol=1e-10)
show(f=f, sweeps=swept.x, auto=solved.x)
