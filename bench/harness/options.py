"""What the suites' command lines have in common."""

import argparse
from pathlib import Path


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--json", type=_writable, metavar="FILE", help="write the results here, as they come")
    return parser


def _writable(text: str) -> Path:
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"it needs a file in a folder that exists, not {text}")
    return path


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"it must be at least 1, not {text}")
    return int(text)


def add_sampling(parser: argparse.ArgumentParser, rounds: int, burst: float, rest: float) -> None:
    parser.add_argument("--rounds", type=positive, default=rounds, help=f"timings of each kernel (default {rounds})")
    parser.add_argument("--burst", type=float, default=burst, help=f"seconds of work in a timing (default {burst})")
    parser.add_argument("--rest", type=float, default=rest, help=f"seconds ahead of each timing (default {rest})")


def check_sampling(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    if options.burst <= 0 or options.rest < 0:
        parser.error("--burst must be positive, and --rest must not be negative")


def require_gpu(parser: argparse.ArgumentParser, advice: str = "") -> None:
    if not Path("/dev/nvidiactl").exists():  # Asking CUDA itself would spoil the forks.
        parser.error(f"this needs an NVIDIA GPU, and there is no /dev/nvidiactl{advice}")
