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


def require_gpu(parser: argparse.ArgumentParser, advice: str = "") -> None:
    if not Path("/dev/nvidiactl").exists():  # Asking CUDA itself would spoil the forks.
        parser.error(f"this needs an NVIDIA GPU, and there is no /dev/nvidiactl{advice}")
