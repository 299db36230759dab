"""Runs one suite. `python -m bench SUITE --help` lists its options."""

import argparse
import importlib
import sys

# Only the chosen one is imported: some must start with neither Triton nor NumPy loaded.
COMMANDS = {
    "hopper": ("hopper.suite", "the example kernels, stock and with the passes, beside NVIDIA's libraries"),
    "serving": ("serving.suite", "the kernels of SGLang and vLLM, with the configs that they ship"),
    "corpus": ("corpus.suite", "the kernels of fla, FlagGems, Conch and torchao"),
    "inductor": (
        "inductor.suite",
        "fused GEMMs, FlexAttention, reductions and a transformer block under torch.compile",
    ),
    "layers": ("layers.suite", "whole layers: one of vLLM's kernels, and one of Hugging Face's under torch.compile"),
    "kernels": ("kernels.suite", "warpweave.kernels, beside NVIDIA's libraries"),
    "tlx": ("tlx.suite", "Meta's TLX tutorials, beside their fork of Triton"),
    "costs": ("costs.suite", "the cost model's choices, by recorded timings; records them, and fits the model"),
    "contention": ("contention", "persistent kernels, while another stream holds some SMs"),
    "overhead": ("overhead", "compile time, and the host's time for a launch"),
    "amd": ("amd.suite", "instruction counts on AMD, stock and with the passes"),
    "blackwell": ("blackwell", "what sm_100's matmul takes"),
    "gfx1250": ("gfx1250", "what gfx1250's kernels take"),
    "simulator": ("simulator.suite", "the simulator's time and memory"),
    "hashes": ("hashes", "hashes of the machine code, to compare two builds"),
    "docs": ("docs", "rewrites the manual's tables from bench/results/"),
    "plot": ("hopper.plot", "draws the headline table"),
}


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog="\n".join(f"  {name:<12}{summary}" for name, (_, summary) in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suite", choices=COMMANDS, metavar="SUITE", help="one of those below")
    name = parser.parse_args(sys.argv[1:2]).suite
    sys.argv[:2] = [f"{parser.prog} {name}"]
    try:
        module = importlib.import_module(f"bench.{COMMANDS[name][0]}")
    except ModuleNotFoundError as error:
        if error.name not in ("torch", "matplotlib"):
            raise
        parser.error(f"{name} needs {error.name}, which is not installed")
    return module.main() or 0


if __name__ == "__main__":
    sys.exit(main())
