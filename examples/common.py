"""What the examples share: where the server is, and drawing their pictures."""

import argparse
from typing import Any

import headrace

_parser = argparse.ArgumentParser()
_parser.add_argument("--server", default="127.0.0.1:50051", metavar="HOST:PORT")
_parser.add_argument(
    "--plot", metavar="FILE", help="draws the result, if the example has a picture"
)
_arguments = _parser.parse_args()


def connect() -> headrace.Connection:
    return headrace.connect(_arguments.server)


def show(**images: Any) -> None:
    """Saves the images side by side, if --plot asks for it."""
    if _arguments.plot is None:
        return
    from matplotlib.figure import Figure

    figure = Figure((2.4 * len(images), 2.6), layout="constrained")
    for number, (title, image) in enumerate(images.items(), start=1):
        axes = figure.add_subplot(1, len(images), number, title=title, xticks=[], yticks=[])
        axes.imshow(image)
    figure.savefig(_arguments.plot, dpi=80)
