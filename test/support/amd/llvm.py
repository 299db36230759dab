"""Runs the LLVM IR of a kernel on one wave or warp, with the intrinsics as AMD's ISA manuals and PTX define them.

Every value is an array of bytes with a row for each lane. A branch may only skip stores, as it does for lanes that
hold copies. The passes have no part in this.
"""

import operator
import re

import numpy as np

_TYPE = r"(?:<\d+ x \w+>|\{[^}]*\}|ptr(?: addrspace\(\d\))?|i\d+|half|bfloat|float)"
_OPERAND = re.compile(rf"({_TYPE})(?: (?!poison|undef|true|false|zeroinit|splat|getelement)[a-z]+(?:\([^)]*\))?)* (.*)")
_BINARY = {
    **{"add": operator.add, "sub": operator.sub, "mul": operator.mul, "shl": operator.lshift, "lshr": operator.rshift},
    **{"and": operator.and_, "or": operator.or_, "xor": operator.xor, "eq": operator.eq, "ne": operator.ne},
    **{"ult": operator.lt, "ugt": operator.gt},
}
_FLAGS = re.compile(r"\b(tail|nuw|nsw|nneg|disjoint|exact|inbounds|samesign|noundef|range\([^)]*\)) ")


def _size(type_):
    if vector := re.fullmatch(r"[<[](\d+) x (\w+)[]>]", type_):
        return int(vector[1]) * _size(vector[2])
    return 8 if type_.startswith("ptr") else {"half": 2, "bfloat": 2, "float": 4}.get(type_) or -(-int(type_[1:]) // 8)


def _split(text):
    parts, depth = [""], 0
    for char in text:
        depth += (char in "<({[") - (char in ">)}]")
        parts[-1:] = [parts[-1], ""] if char == "," and not depth else [parts[-1] + char]
    return [part.strip() for part in parts if not re.match(r" *(!|align |$)", part)]


def number(value):
    return np.pad(np.ascontiguousarray(value), ((0, 0), (0, 8 - value.shape[1]))).view(np.uint64)[:, 0]


def _bytes(numbers, size):
    return np.asarray(numbers, np.uint64).reshape(-1, 1).view(np.uint8)[:, :size]


def permute(high, low, selector):
    """`v_perm_b32`."""
    both = np.hstack([low, high])
    choices = np.hstack([both, (both[:, 1::2] >> 7) * 255, np.tile(np.uint8([0, 255]), (len(both), 1))])
    return np.take_along_axis(choices, np.minimum(selector, 13).astype(int), 1)


def _swap_halves(first, second, width):
    """`v_permlane16_swap` and `v_permlane32_swap`: the first's odd rows trade places with the second's even rows."""
    lanes = np.arange(len(first))
    odd = (lanes & width != 0)[:, None]
    return np.where(odd, second[lanes ^ width], first), np.where(odd, second, first[lanes ^ width])


class Wave:
    def __init__(self, lanes, *arrays):
        """The arrays are the kernel's first arguments, and are changed in place."""
        self._lanes, self._active = np.arange(lanes), np.ones(lanes, bool)
        self._memories = [np.zeros(1 << 17, np.uint8), *(array.view(np.uint8).ravel() for array in arrays)]
        self._values = {f"%{at}": self._constant(at + 1 << 32, 8) for at in range(len(arrays))}

    def run(self, llir):
        body = llir[re.search("define (amdgpu|ptx)_kernel", llir).start() :].split("\n}")[0].splitlines()[1:]
        arrivals = {}
        for line in body:
            result, _, text = _FLAGS.sub("", line.partition("; preds")[0].strip()).rpartition(" = ")
            op, _, rest = text.partition(" ")
            if op == "br":
                taken = self._read(rest.partition(",")[0])[:, 0] == 1 if rest.startswith("i1") else np.True_
                for label, lanes in zip(re.findall(r"label %([\w.]+)", rest), (taken, ~taken), strict=False):
                    arrivals[label] = arrivals.get(label, False) | self._active & lanes
            elif op.endswith(":"):
                self._active = arrivals[op[:-1]]
            elif op not in ("", "ret", "fence"):
                self._values[result] = self._execute(op, rest)

    def _constant(self, value, size):
        return _bytes(np.full(len(self._lanes), value % (1 << 64), np.uint64), size)

    def _read(self, text):
        type_, value = _OPERAND.fullmatch(text).groups()
        if value in self._values:
            return self._values[value]
        if value.startswith("splat"):
            return np.tile(self._read(value[len("splat (") : -1]), int(type_[1:].split()[0]))
        if value.startswith("<"):
            return np.hstack([self._read(element) for element in _split(value[1:-1])])
        if value.startswith("getelementptr"):
            return self._execute("getelementptr", value[value.index("(") + 1 : -1])
        if value in ("poison", "undef", "zeroinitializer", "@global_smem"):
            return np.full((len(self._lanes), _size(type_)), 0xAB * (value in ("poison", "undef")), np.uint8)
        return self._constant(int({"true": 1, "false": 0}.get(value, value)), _size(type_))

    def _locate(self, pointer, size):
        address = number(pointer).astype(np.int64)
        return self._memories[address[0] >> 32], (address & 0xFFFFFFFF)[:, None] + np.arange(size)

    def _execute(self, op, text):
        if ptx := re.search(r'asm sideeffect "(.*?)", ".*?"\((.*?)\)(?: #\d+)?(?:,|$)', text):
            return self._ptx_access(ptx[1], *map(self._read, _split(ptx[2])))
        if reverse := re.search(r"@llvm\.bitreverse\.i(\d+)\((.*?)\)", text):
            bits, value = int(reverse[1]), self._read(reverse[2])
            return _bytes([int(f"{n:0{bits}b}"[::-1], 2) for n in number(value)], value.shape[1])
        if union := re.search(r"@llvm\.vector\.reduce\.or\.v(\d+)i\d+\((.*?)\)", text):
            return np.bitwise_or.reduce(self._read(union[2]).reshape(len(self._lanes), int(union[1]), -1), 1)
        if op == "call":
            name, arguments = re.search(r"@llvm\.(?:amdgcn|nvvm)\.([\w.]+)\((.*?)\)(?: #\d+)?(?:,|$)", text).groups()
            return self._call(name, *map(self._read, _split(arguments)))
        if op == "icmp":
            op, _, text = text.partition(" ")
        parts = _split(text)
        if op in _BINARY:
            left, right = self._read(parts[0]), self._read(f"{_OPERAND.match(parts[0])[1]} {parts[1]}")
            width = _size(re.match(r"(?:<\d+ x )?(\w+)", parts[0])[1])
            value = _BINARY[op](number(left.reshape(-1, width)), number(right.reshape(-1, width)))
            return _bytes(value, 1 if value.dtype == bool else width).reshape(len(self._lanes), -1)
        if op in ("bitcast", "zext", "sext", "trunc"):  # No offset here is negative.
            source, _, type_ = parts[0].rpartition(" to ")
            value = self._read(source)
            if op == "bitcast":
                return value
            if vector := re.fullmatch(r"<(\d+) x (\w+)>", type_):
                elements = value.reshape(len(self._lanes) * int(vector[1]), -1)
                return _bytes(number(elements), _size(vector[2])).reshape(len(self._lanes), -1)
            return _bytes(number(value[:, :8]) & np.uint64(2 ** int(type_[1:]) - 1), _size(type_))
        if op == "getelementptr":
            return _bytes(number(self._read(parts[1])) + number(self._read(parts[2])) * np.uint64(_size(parts[0])), 8)
        if op == "load":
            memory, at = self._locate(self._read(parts[1]), _size(parts[0]))
            return memory[at]
        if op == "store":
            value = self._read(parts[0])
            memory, at = self._locate(self._read(parts[1]), value.shape[1])
            memory[at[self._active]] = value[self._active]
            return None
        if op == "extractvalue":
            return self._read(parts[0])[int(parts[1])]
        values = [self._read(part) for part in parts]
        if op == "select":
            return np.where(*values)
        width = _size(re.match(r"<\d+ x (\w+)>", text)[1])
        elements = np.hstack(values[: 1 + (op == "shufflevector")]).reshape(len(self._lanes), -1, width)
        if op == "insertelement":
            elements[self._lanes, number(values[2])] = values[1]
        elif op == "extractelement":
            elements = elements[self._lanes, number(values[1])]
        else:
            assert op == "shufflevector", op
            elements = elements[:, values[2][0].copy().view(np.uint32) % elements.shape[1]]
        return elements.reshape(len(self._lanes), -1)

    def _call(self, name, *values):
        if name in ("workitem.id.x", "read.ptx.sreg.tid.x"):
            return _bytes(self._lanes, 4)
        if name == "prmt":
            nibbles = number(values[2]).astype(int)[:, None] >> np.arange(0, 16, 4) & 7
            return np.take_along_axis(np.hstack(values[:2]), nibbles, 1)
        if name.startswith("shfl.sync"):
            other = number(values[2]).astype(int)
            return values[1][(self._lanes ^ other if "bfly" in name else other) % 32]
        if name == "perm":
            return permute(*values)
        if name == "ds.bpermute":
            return values[1][number(values[0]).astype(int) // 4 % len(self._lanes)]
        if name.startswith(("update.dpp", "ds.swizzle", "permlanex16")):
            return self._exchange(name, *values)
        if name.startswith("make.buffer.rsrc"):
            return values[0]
        if name.startswith("raw.ptr.buffer"):
            return self._buffer_access(name, *values)
        if swap := re.match(r"permlane(16|32)\.swap", name):
            return _swap_halves(values[0], values[1], int(swap[1]))
        if name.startswith(("workgroup.id", "cluster.id", "wave.id")):
            return self._constant(0, 4)
        if name.startswith("readfirstlane"):
            return values[0][0 * self._lanes]
        assert "barrier" in name, name
        return None

    def _ptx_access(self, text, *values):
        kind, count, bits = re.search(r"(ld|st)\.global(?:\.v(\d))?\.b(\d+)", text).groups()
        count, size = int(count or 1), int(bits) // 8
        memory, at = self._locate(values[count * (kind == "st")], count * size)
        if kind == "st":
            memory[at] = np.hstack([value[:, :size] for value in values[:count]])
        return np.hsplit(memory[at], count) if count > 1 else memory[at]

    def _buffer_access(self, name, *values):
        *data, base, offset, _, _ = values
        count, bits = re.search(r"\.v?(\d*)[if](\d+)$", name).groups()
        memory, at = self._locate(_bytes(number(base) + number(offset), 8), int(count or 1) * int(bits) // 8)
        memory[at] = data[0] if data else memory[at]
        return memory[at]

    def _exchange(self, name, *values):
        lanes, settings = self._lanes, [int(number(value)[0]) for value in values]
        if name == "ds.swizzle":
            mode = settings[1]
            assert mode < 0x8000, "only the mode with bit masks is known"
            return values[0][lanes & ~31 | (lanes & mode & 31 | mode >> 5 & 31) ^ mode >> 10 & 31]
        if name.startswith("permlanex16"):
            table = settings[2] | settings[3] << 32
            return values[1][[(lane ^ 16) & ~15 | table >> 4 * (lane & 15) & 15 for lane in range(len(lanes))]]
        control, rows, banks = settings[2:5]
        kind, by, place = control >> 4, control & 15, lanes & 15
        rotations = {0x10: place + by, 0x11: place - by, 0x12: (place - by) % 16, 0x16: place ^ by}
        if control < 0x100:
            source = place & ~3 | control >> 2 * (place & 3) & 3
        else:
            source = place ^ (15, 7)[by] if kind == 0x14 else rotations[kind]
        writes = (rows >> (lanes >> 4) & banks >> (place >> 2) & 1 == 1) & (source >= 0) & (source < 16)
        return np.where(writes[:, None], values[1][lanes & ~15 | source & 15], values[0])
