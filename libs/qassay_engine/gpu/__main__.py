"""`python -m qassay_engine.gpu [ARCHITECTURE...]` compiles the kernels ahead. It needs no card."""

import argparse
import sys

from qassay_engine.errors import QassayError
from qassay_engine.gpu.binary import compiled_kernels
from qassay_engine.gpu.card import cuda_errors, import_cupy


def main() -> None:
    parser = argparse.ArgumentParser("python -m qassay_engine.gpu", description=__doc__)
    parser.add_argument(
        "architectures",
        nargs="*",
        type=int,
        default=[80, 86, 89, 90, 100, 120],
        help="compute capabilities without the point, such as 90 (default: %(default)s)",
    )
    architectures = parser.parse_args().architectures
    try:
        nvrtc = import_cupy().cuda.nvrtc
        with cuda_errors("The GPU kernels did not compile", "Check the architecture."):
            for architecture in architectures:
                print(compiled_kernels(nvrtc, architecture))
    except QassayError as error:
        sys.exit(f"Error: {error.message}")


if __name__ == "__main__":
    main()
