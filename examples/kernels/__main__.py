"""Compile example kernels for sm_90, with no GPU. With no name, list them."""

import argparse
from pathlib import Path
from typing import Any

from .catalog import VARIANTS
from .offline import compile_variant


def dump(compiled: Any, stem: Path) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    for stage, content in compiled.asm.items():
        stem.with_suffix(f".{stage}").write_bytes(content if isinstance(content, bytes) else content.encode())


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.kernels", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="variants to compile, or 'all'")
    parser.add_argument("--warpweave", action="store_true", help="turn the passes on, and print their report")
    parser.add_argument("--dump", type=Path, metavar="DIR", help="write each stage to DIR/NAME.STAGE")
    for field in ("block-m", "block-n", "block-k", "warps", "stages"):
        parser.add_argument(f"--{field}", type=int, metavar="N")
    args = parser.parse_args()
    names = list(VARIANTS) if args.names == ["all"] else args.names
    if unknown := [name for name in names if name not in VARIANTS]:
        parser.error(f"no variant is named {unknown[0]!r}; run with no name for the list")
    if not names:
        for name, (problem, config) in VARIANTS.items():
            print(f"{name:32}{config!s:20}{problem}")
    if args.warpweave:
        import warpweave

        warpweave.enable(strict=True)
    for name in names:
        config = VARIANTS[name].config
        config = config._replace(**{key: vars(args)[key] for key in config._fields if vars(args)[key] is not None})
        compiled = compile_variant(name, config)
        print(f"{name} {config}: {compiled.metadata.num_warps} warps, {compiled.metadata.shared} bytes shared")
        if args.warpweave:
            print(warpweave.report(compiled))
        if args.dump:
            dump(compiled, args.dump / name)


if __name__ == "__main__":
    main()
