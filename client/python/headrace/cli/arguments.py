"""The command line's grammar."""

import argparse
import contextlib
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import headrace
from headrace._connection import DEFAULT_ADDRESS
from headrace._operations import MODE, ORDERING, SWEEP
from headrace._options import LAYOUT, PAD_MODE
from headrace._results import METHOD

GRID_OPTIONS = ("spacing", "boundary", "conductivity", "shift", "fixed")

_WALLS = "periodic, dirichlet[=VALUE], neumann[=VALUE] or robin/A/B[=VALUE]"
_EXAMPLES = {
    "": "headrace --server gpu-host:50051 info\nheadrace solve A.mtx -o x.npy",
    "info": "headrace info --json",
    "im2col": "headrace im2col images.npy --kernel 3 --padding same -o patches.npy",
    "col2im": "headrace col2im patches.npy --size 32,32 --kernel 3 --padding same -o images.npy",
    "gather": "headrace gather 'a[i] * s' a=table.npy i=rows.npy s=0.5 -o picked.npy",
    "solve": "headrace solve A.mtx.gz b.npy -o x.npy\n"
    "headrace solve --grid 200,300 0 --boundary neumann,dirichlet=0:dirichlet=1 --plot u.png",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    commands: dict[str, tuple[str, Callable[[argparse.ArgumentParser], None]]] = {
        "info": ("Show the server's devices and limits.", lambda _: None),
        "im2col": ("Copy every window of every image into a matrix of patches.", _im2col),
        "col2im": ("Add patches back into images: the adjoint of im2col.", _col2im),
        "gather": ("Evaluate a NumPy-style expression with indexing.", _gather),
        "solve": ("Solve A x = b, for a sparse matrix or on a grid.", _solve),
    }
    listing = "".join(f"\n  {name:8} {summary}" for name, (summary, _) in commands.items())
    top = _parser("", f"Runs operations on a Headrace server.\n\ncommands:{listing}")
    top.add_argument("--version", action="version", version=headrace.__version__)
    top.add_argument("command", choices=commands, metavar="COMMAND", help="one of those above")
    rest = top.add_argument("rest", nargs=argparse.REMAINDER, metavar="...")
    rest.help, rest.required = "see COMMAND --help", False
    options = top.parse_args(argv)

    summary, add_arguments = commands[options.command]
    parser = _parser(options.command, summary)
    add_arguments(parser)
    parser.parse_intermixed_args(options.rest, options)
    if options.command == "solve":
        _sort_solve_files(parser, options)
    return options


def number_or_file(text: str) -> bool | int | float | Path:
    if text in ("True", "False"):
        return text == "True"
    try:
        return number(text)
    except ValueError:
        return Path(text)


def number(text: str) -> int | float:
    with contextlib.suppress(ValueError):
        return int(text)
    return float(text)


def integers(text: str) -> list[int]:
    return [int(entry) for entry in re.split("[,x]", text)]


def numbers(text: str) -> list[float]:
    return [float(entry) for entry in text.split(",")]


def padding(text: str) -> str | list[Any]:
    if text in ("same", "valid"):
        return text
    return [[*map(int, e.split(":"))] if ":" in e else int(e) for e in text.split(",")]


def boundary(text: str) -> list[Any]:
    """For each axis, the low and the high wall as (kind, Robin's a and b, value)."""

    def wall(spelling: str) -> tuple[str, list[float], Any]:
        head, _, value = spelling.partition("=")
        kind, *weights = head.split("/")
        if len(weights) != {"dirichlet": 0, "neumann": 0, "periodic": 0, "robin": 2}.get(kind):
            raise argparse.ArgumentTypeError(f"a wall is {spelling!r}; expected {_WALLS}")
        return kind, [*map(float, weights)], number_or_file(value or "0")

    axes = [[wall(side) for side in axis.split(":", 1)] for axis in text.split(",")]
    return [(sides[0], sides[-1]) for sides in axes]


def binding(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if equals and name.isidentifier():
        return name, number_or_file(value)
    return Path(text).name.partition(".")[0], Path(text)


def _parser(command: str, description: str) -> argparse.ArgumentParser:
    """One with the options that may stand before or after the command."""
    parser = _Parser(
        prog=f"headrace {command}".strip(),
        description=description,
        epilog="examples:\n  " + _EXAMPLES[command].replace("\n", "\n  "),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    # Otherwise -1e-3 and -inf would be taken for options.
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf$)")
    add = parser.add_argument_group("server (a token is read from $HEADRACE_TOKEN)").add_argument
    server = os.environ.get("HEADRACE_SERVER") or DEFAULT_ADDRESS
    add("--server", metavar="HOST:PORT", default=server, help=f"or $HEADRACE_SERVER ({server})")
    add("--tls", action="store_true", help="encrypt; the next three imply it")
    add("--tls-ca", metavar="PEM", help="the authorities to trust")
    add("--tls-cert", metavar="PEM", help="this client's certificate")
    add("--tls-key", metavar="PEM", help="and its key")
    add("--timeout", type=float, metavar="SECONDS", help="for each transfer and operation")
    parser.add_argument("--json", action="store_true", help="report as one JSON object")
    return parser


def _output(parser: argparse.ArgumentParser, **settings: Any) -> None:
    settings.setdefault("help", "a .npy or .mtx file for the result; without it, values are shown")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", **settings)


def _window(parser: argparse.ArgumentParser) -> Any:
    _output(parser)
    add = parser.add_argument_group("window (one number, or one per axis: 3 or 3,5)").add_argument
    add("-k", "--kernel", type=integers, required=True, help="the window's size")
    add("-s", "--stride", type=integers, default=1, help="from one window to the next (1)")
    add("-d", "--dilation", type=integers, default=1, help="from one cell to the next (1)")
    add("-p", "--padding", type=padding, default=0, help="also LOW:HIGH pairs, same or valid (0)")
    add("--layout", choices=LAYOUT.names, default="columns", help="of the patches (columns)")
    add("--channels-last", action="store_true", help="images are (N, *spatial, C)")
    add("--pad-mode", choices=PAD_MODE.names, default="constant", help="as in numpy.pad (constant)")
    return add


def _im2col(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("x", type=Path, help="a .npy file of shape (N, C, *spatial)")
    _window(parser)("--pad-value", type=number, default=0, help="for constant padding (0)")


def _col2im(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("patches", type=Path, help="a .npy file of floats")
    _window(parser)("--size", type=integers, required=True, help="the images' spatial shape")


def _gather(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("expression", help="such as 'a[i] * b[i] + 0.5'")
    add(
        "bindings",
        nargs="*",
        type=binding,
        metavar="NAME=VALUE",
        help="a number or a .npy file; a.npy alone means a=a.npy",
    )
    _output(parser, action="append", default=[], help="a .npy file; repeat it for each result")
    add("--mode", choices=MODE.names, default="raise", help="for an index out of range (raise)")
    add("--fill", type=number, default=0, help="for --mode fill and empty segments (0)")


def _solve(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("a", nargs="?", metavar="A", help="a .mtx, .mtx.gz, .npz or .npy file; none with --grid")
    add("b", nargs="?", help="a number, or a .npy or .mtx file; without it, b = A times ones")
    _output(parser)
    add("--plot", type=Path, metavar="IMAGE", help="draw the solution and the residual's history")
    add("--x0", type=number_or_file, help="the first iterate: a number or a file (0)")

    add = parser.add_argument_group("solver").add_argument
    add("--method", choices=METHOD.names, default="auto", help="auto is the fastest that fits")
    add("--rtol", type=float, help="the relative residual to reach (1e-8, or the rounding floor)")
    add("--atol", type=float, default=0, help="an absolute residual that is enough (0)")
    add("--max-iterations", type=int, metavar="N", help="give up after this many")
    add("--sweeps", type=int, metavar="N", help="do N Gauss-Seidel sweeps, and test nothing")
    add("--omega", type=float, default=1.0, help="over-relaxation, between 0 and 2 (1)")
    add("--sweep", choices=SWEEP.names, default="forward", help="its direction (forward)")
    add("--ordering", choices=ORDERING.names, default="multicolor", help="of rows (multicolor)")
    add("--project", action="store_true", help="remove b's mean where nothing anchors the solution")
    add("--allow-unconverged", action="store_true", help="give the last iterate instead of failing")

    add = parser.add_argument_group("grid: -div(k grad u) + c u, in place of A").add_argument
    add("--grid", type=integers, metavar="SHAPE", help="such as 200,300")
    add("--spacing", type=numbers, help="one number, or one per axis (1)")
    add(
        "--boundary",
        type=boundary,
        help=f"one wall, or a wall or LOW:HIGH pair per axis. A wall is {_WALLS}, and a value is a "
        "number or a file (dirichlet)",
    )
    add("--conductivity", type=number_or_file, metavar="K", help="a number or a file (1)")
    add("--shift", type=number_or_file, metavar="C", help="a number or a file (0)")
    add("--fixed", type=Path, metavar="FILE", help="a bool array of the cells that keep x0")


def _sort_solve_files(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    """With --grid, the first file is b."""
    if options.grid is not None:
        if options.b is not None:
            parser.error("--grid takes the place of A, so give only b")
        options.a, options.b = None, options.a
    elif options.a is None:
        parser.error("give a matrix's file, or --grid")
    elif given := [name for name in GRID_OPTIONS if getattr(options, name) is not None]:
        parser.error(f"--{given[0]} needs --grid")
    if options.b is not None:
        options.b = number_or_file(options.b)
