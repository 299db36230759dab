"""Finds wgmmas whose descriptor of shared memory `ptxas` has not set on every path.

The upper word of a swizzled buffer's descriptor comes from a large constant, so it is enough to follow those.
"""

import re
import subprocess
import tempfile

from triton import knobs

_LINE = re.compile(r"/\*([0-9a-f]{4,})\*/\s+(@!?U?P\w+ )?\s*([\w.]+)\s*(.*?)\s*;")


def disassemble(cubin):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(cubin)
        file.flush()
        command = [knobs.nvidia.cuobjdump.path, "-sass", file.name]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def _is_large(text):
    return bool(re.fullmatch(r"-?0x\w+", text)) and 2**29 <= int(text, 16) % 2**32 <= 2**32 - 2**29


def _next(name, by):
    return re.sub(r"\d+$", lambda number: str(int(number[0]) + by), name)


def _step(known, guard, op, operands):
    def place(text):
        spill = re.fullmatch(r"\[R1(?:\+(0x\w+))?\]", text)
        return f"stack{int(spill[1] or '0', 16) // 4}" if spill else re.sub(r"^[-~](?=U?R)|\.reuse", "", text)

    places = [place(text) for text in operands if not re.fullmatch(r"!?U?P\w", text)]
    if not places or not re.fullmatch(r"U?R\d+|stack\d+", places[0]) or "SETP" in op:
        return
    pair = ".64" in op or op == "CS2R"
    for word in range(4 if ".128" in op else 2 if pair or "WIDE" in op else 1):
        target = _next(places[0], word)
        if not any(_is_large(text) or _next(text, word) in known for text in places[1:]):
            known.discard(target)
        elif not guard:
            known.add(target)


def unset_descriptors(sass):
    """The addresses of such wgmmas."""
    code = {int(at, 16): (guard, op, rest.split(", ")) for at, guard, op, rest in _LINE.findall(sass)}
    states, waiting = {0: set()}, [0]
    # An indirect branch may go to any block that nothing falls into.
    orphans = [at + 16 for at, (guard, op, _) in code.items() if op in ("BRA", "BRX", "EXIT") and not guard]
    targets = {int(rest[-1], 16) for _, op, rest in code.values() if op.startswith("BRA")}
    while waiting:
        at = waiting.pop()
        guard, op, operands = code[at]
        known = set(states[at])
        _step(known, guard, op, operands)
        following = [int(operands[-1], 16)] if op.startswith("BRA") else []
        following += [start for start in orphans if start not in targets] if op == "BRX" else []
        following += [at + 16] * (
            op not in ("BRA", "BRX", "EXIT") or bool(guard) or (op == "BRA" and len(operands) > 1)
        )
        for there in filter(code.__contains__, following):
            merged = known if there not in states else states[there] & known
            if states.get(there) != merged:
                states[there] = merged
                waiting.append(there)
    faults = []
    for at, (_, op, operands) in code.items():
        # A commit with no dot is a wgmma too, on `gdesc[URZ]`.
        if "GMMA" in op and at in states and "gdesc[URZ]" not in operands:
            first = re.search(r"gdesc\[(UR\d+)\]", ", ".join(operands))[1]
            words = (1, 3) if operands[1].startswith("gdesc") else (3,)
            faults += [at] * any(_next(first, word) not in states[at] for word in words)
    return faults


def machine_code_faults(compiled):
    return [
        f"ptxas leaves the wgmma at {at:#x} with no descriptor"
        for at in unset_descriptors(disassemble(compiled.kernel))
    ]
