"""Nested if/else over 14 million elements, as `where`. It compiles to selects, not branches."""

import numpy as np
from common import connect

# A cell is resting (0), excited (1) or recovering (2).
RULE = """
fires = (state == 0) & (charge > threshold)
rests = (state == 2) & (charge < 0.1)
where(fires, int8(1), where(state == 1, int8(2), where(rests, int8(0), state)))
"""

random = np.random.default_rng(0)
state = random.integers(0, 3, 14_000_000, dtype=np.int8)
charge = random.random(state.size, dtype=np.float32)

with connect() as gpu:
    after = gpu.gather(RULE, {"state": state, "charge": charge, "threshold": 0.7})

expected = state.copy()
expected[(state == 0) & (charge > 0.7)] = 1
expected[state == 1] = 2
expected[(state == 2) & (charge < 0.1)] = 0
np.testing.assert_array_equal(after, expected)
print("resting, excited, recovering:", *np.bincount(after))
