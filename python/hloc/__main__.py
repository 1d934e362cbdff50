"""`python -m hloc model.onnx -o model.o --header model.h`: `hloc compile` for an .onnx or a .pt2 file."""

from __future__ import annotations

import argparse
import sys
from typing import Any

from . import Error, build


def _shape(text: str) -> tuple[str, int | list[int]]:
    name, _, dims = text.rpartition("=")
    sizes = [int(size) for size in dims.replace(",", "x").split("x")]
    return name, sizes if len(sizes) > 1 else sizes[0]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m hloc",
        description="Compiles an .onnx or a .pt2 file. Other flags go to `hloc compile`.",
        allow_abbrev=False,
    )
    parser.add_argument("file")
    parser.add_argument("-o", "--output", required=True, metavar="F")
    parser.add_argument(
        "--shape", action="append", type=_shape, metavar="NAME=DIMS", help="for ONNX: input=1x3x224x224, or batch=1"
    )
    for derivative in ("grad", "vjp", "jvp", "jacobian", "hessian", "hvp"):
        parser.add_argument(
            f"--{derivative}",
            metavar="ARGS",
            type=lambda text: [int(one) if one.isdigit() else one for one in text.split(",")],
        )
    parser.add_argument(
        "--train",
        metavar="NAMES",
        type=lambda text: text.split(","),
        help="for .pt2: the parameters that get gradients",
    )
    parsed, flags = parser.parse_known_args()
    options: dict[str, Any] = {key: value for key, value in vars(parsed).items() if value is not None}
    if "shape" in options:
        options["shapes"] = dict(options.pop("shape"))
    try:
        build(options.pop("file"), flags=flags, **options)
    except (Error, TypeError) as error:
        sys.exit(str(error) if "error: " in str(error) else f"error: {error}")


if __name__ == "__main__":
    main()
