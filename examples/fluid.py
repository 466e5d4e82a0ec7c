"""Dye in a periodic box of incompressible fluid. The fields stay on the server throughout."""

import numpy as np
from common import connect, show

import headrace

SIDE, STEPS = 128, 60

# Velocities are in cells a step. Each field takes its value from where the flow has come from.
ADVECT = """
r = y - v; c = x - u
i = int32(floor(r)); j = int32(floor(c))
s = r - i; t = c - j
(1-s) * ((1-t) * f[i, j] + t * f[i, j+1]) + s * ((1-t) * f[i+1, j] + t * f[i+1, j+1])
"""
CONVERGENCE = "u[y, x-1] - u + v[y-1, x] - v"
PROJECT = "u + p - p[y, x+1], v + p - p[y+1, x]"

y, x = np.ogrid[:SIDE, :SIDE]
jet = np.exp(-(((x - 32) / 12) ** 2) - ((y - 64) / 8) ** 2)

with connect() as gpu:
    at = {"y": gpu.put(y), "x": gpu.put(x)}
    box = gpu.put(headrace.Grid((SIDE, SIDE), boundary="periodic"))
    u, v, dye = gpu.put(4 * jet), gpu.put(0 * jet), gpu.put(jet)
    for _ in range(STEPS):
        with gpu.batch() as step:  # One round trip.
            flow = at | {"u": u, "v": v}
            carried = step.gather(ADVECT, flow | {"f": dye}, mode="wrap", keep=True)
            flow |= {k: step.gather(ADVECT, flow | {"f": flow[k]}, mode="wrap") for k in "uv"}
            pressure = step.solve(box, step.gather(CONVERGENCE, flow, mode="wrap"), project=True)
            velocity = step.gather(PROJECT, flow | {"p": pressure.x}, mode="wrap", keep=True)
        u, v, dye = velocity[0].result(), velocity[1].result(), carried.result()
    u, v, dye = u.numpy(), v.numpy(), dye.numpy()

divergence = u - np.roll(u, 1, axis=1) + v - np.roll(v, 1, axis=0)
travelled = (dye * x).sum() / dye.sum() - 32
print(f"the dye has moved {travelled:.1f} cells; divergence {np.abs(divergence).max():.1e}")
assert np.abs(divergence).max() < 1e-8
assert travelled > 5
show(before=jet, after=dye)
