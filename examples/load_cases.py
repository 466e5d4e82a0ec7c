"""One sparse system and many right-hand sides: a network of resistors, fed at 32 nodes."""

import numpy as np
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg
import scipy.spatial
from common import connect

NODES, CASES = 5_000, 32
random = np.random.default_rng(0)
edges = scipy.spatial.KDTree(random.random((NODES, 2))).query_pairs(0.025, output_type="ndarray")
links = scipy.sparse.coo_array((random.uniform(1, 10, len(edges)), edges.T), (NODES, NODES))
conductance = scipy.sparse.csgraph.laplacian(links + links.T) + 0.01 * scipy.sparse.identity(NODES)
currents = np.eye(CASES, NODES)

with connect() as gpu:
    network = gpu.put(conductance)  # Analysed once; later solves send only their b.
    solution = gpu.solve(network, currents)  # The leading axis is the load case.
    doubled = gpu.solve(network, 2 * currents[0])

expected = scipy.sparse.linalg.spsolve(conductance.tocsc(), currents.T).T
np.testing.assert_allclose(solution.x, expected, atol=1e-6)
np.testing.assert_allclose(doubled.x, 2 * expected[0], atol=1e-6)
print(f"{CASES} load cases by {solution.method}, in {solution.iterations} iterations")
