"""Progress bars, which show on a terminal, and only for what takes a while."""

import contextlib
import math
import sys
from collections.abc import Iterator
from typing import Any

from headrace._operations import SolveProgress
from headrace._transfers import TransferProgress


@contextlib.contextmanager
def transfer(label: str) -> Iterator[TransferProgress | None]:
    def progress(done: int, total: int) -> None:
        bar.total = total
        bar.update(done - bar.n)

    with _bar(desc=label, unit="B", unit_scale=True) as bar:
        yield None if bar is None else progress


@contextlib.contextmanager
def solve(sweeps: int | None) -> Iterator[SolveProgress | None]:
    def progress(iterations: int, residual: float) -> None:
        if not math.isnan(residual):
            bar.set_postfix_str(f"residual {residual:.2e}", refresh=False)
        bar.update(iterations - bar.n)

    with _bar(desc="solve", total=sweeps) as bar:
        yield None if bar is None else progress


def _bar(**settings: Any) -> contextlib.AbstractContextManager[Any]:
    if not sys.stderr.isatty():
        return contextlib.nullcontext()
    from tqdm import tqdm  # It takes longer to import than most commands take to run.

    return tqdm(delay=0.5, leave=False, **settings)
