"""im2col, gathers and linear solves on a Headrace server's GPU.

>>> with headrace.connect("127.0.0.1:50051") as gpu:
...     gpu.gather("a[i] * 2", {"a": [1.5, 2.5, 3.5], "i": [2, 0]})
array([7., 3.])
"""

from headrace._batch import Batch, Pending, PendingSolution
from headrace._connection import Connection, connect
from headrace._errors import Error
from headrace._grid import Dirichlet, Grid, Neumann, Robin
from headrace._results import CallInfo, DeviceInfo, ServerInfo, Solution, Timing
from headrace._stored import StoredOperator, StoredTensor

__version__ = "0.1.0"

__all__ = [
    "Batch",
    "CallInfo",
    "Connection",
    "DeviceInfo",
    "Dirichlet",
    "Error",
    "Grid",
    "Neumann",
    "Pending",
    "PendingSolution",
    "Robin",
    "ServerInfo",
    "Solution",
    "StoredOperator",
    "StoredTensor",
    "Timing",
    "connect",
]
