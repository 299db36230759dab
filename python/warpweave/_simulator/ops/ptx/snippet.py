"""The registers and the guard of a piece of inline PTX, as it is interpreted."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from ...execution.held import either
from ...execution.partition import Partition
from ...ir.module import Op
from ...memory.undefined import DEFINED, unwrap
from ...numerics import unsigned
from ...sync.warps import Warp


def typed(value: Any, dtype: np.dtype[Any]) -> Any:
    """A wider register is cut, and an immediate is extended."""
    if dtype == np.bool_:
        return value if value.dtype == np.bool_ else value != 0
    if value.itemsize != dtype.itemsize:
        value = (value if value.dtype.kind in "ib" else unsigned(value)).astype(f"i{dtype.itemsize}")
    return value.view(dtype)


class Snippet:
    def __init__(self, partition: Partition, op: Op, operands: tuple[Any, ...]) -> None:
        self.partition = partition
        # Whatever it computes is undefined where an operand is, or a value that it loads.
        self.tags = either(DEFINED, *(unwrap(operand)[1] for operand in operands))
        self.operands = [unwrap(operand)[0] for operand in operands]
        self.registers: dict[str, Any] = {f"${len(op.results) + at}": value for at, value in enumerate(self.operands)}
        self._is_scalar = all(type_.kind != "tensor" for type_ in op.types)
        self.guard: Any = np.True_
        self.statement = ""

    def _special(self, name: str) -> Any:
        partition, cta, launch = self.partition, self.partition.cta, self.partition.cta.launch
        threads, axis = partition.threads, "xyz".find(name[-1])
        if self._is_scalar and name in ("%tid.x", "%laneid", "%warpid"):
            return threads if name == "%tid.x" else threads % 32 if name == "%laneid" else threads // 32
        if name.startswith(("%clock", "%globaltimer")):  # Time passes with each op, so that a wait for it ends.
            return np.int64(1000 * launch.steps) >> 32 * name.endswith("_hi")
        number = {
            "%nsmid": launch.num_sms,
            "%smid": cta.ids[0] % launch.num_sms,
            "%ctaid": cta.ids[axis],
            "%nctaid": launch.grid[axis],
            "%ntid": 1 if axis else 32 * partition.program.total_warps,
            "%tid": 0 if axis else None,
            "%cluster_ctarank": cta.rank,
            "%cluster_nctarank": cta.cluster.size,
        }.get(name.partition(".")[0])
        if number is None:
            raise self.unknown()
        return np.int32(number)

    def unknown(self) -> Exception:
        return self.partition.unsupported(f"the simulator does not know the inline assembly `{self.statement}`")

    def issuer(self) -> Warp | None:
        """The warp of the one thread that runs the statement, if any does."""
        if self.partition.by_warp(self.guard).sum() > 1:
            raise self.partition.unsupported(f"the simulator knows `{self.statement}` only where one thread runs it")
        return next(iter(self.partition.warps_where(self.guard)), None)

    def read(self, name: str) -> Any:
        name = name.strip("[] ")
        if "+" in name:
            return sum(map(self.read, name.split("+")))
        if name.startswith("!"):
            return ~self.read(name[1:])
        if re.fullmatch(r"-?(0x[0-9a-fA-F]+|0|[1-9]\d*)", name):
            number = int(name, 0)
            return np.uint64(number % 2**64).astype(np.int32 if -(2**31) <= number < 2**32 else np.int64)
        return self.registers[name] if name in self.registers else self._special(name)

    def number(self, name: str, dtype: np.dtype[Any]) -> Any:
        """An operand of an instruction of that type."""
        if exact := re.fullmatch(r"0([fFdD])([0-9a-fA-F]+)", name):
            size = 4 if exact[1] in "fF" else 8
            value = np.array(int(exact[2], 16), f"u{size}").view(f"f{size}")
            return (value.view(dtype) if dtype.kind in "iu" else value.astype(dtype))[()]
        if re.fullmatch(r"-?\d+\.\d*([eE][-+]?\d+)?", name):
            return np.array(float(name), dtype)[()]
        if re.fullmatch(r"-?(0[xX][0-9a-fA-F]+|0[bB][01]+|0|[1-9]\d*)U?", name):
            return typed(np.uint64(int(name.removesuffix("U"), 0) % 2**64), dtype)
        return typed(self.read(name), dtype)

    def write(self, name: str, value: Any) -> None:
        if not self.guard.all():
            value = np.where(self.guard, value, typed(self.registers.get(name, np.int32(0)), value.dtype))
        self.registers[name] = value

    def write_loaded(self, name: str, values: Any) -> None:
        values, tags = unwrap(values)
        self.tags = either(self.tags, tags)
        self.write(name, values.astype(np.int32) if values.dtype.kind in "iu" and values.itemsize < 4 else values)

    def require_defined(self) -> None:
        self.partition.cta.origins.check(self.tags * self.guard, self.partition.site())
