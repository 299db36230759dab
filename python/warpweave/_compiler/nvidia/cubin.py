"""Reads a cubin, which is an ELF file: its code, and what a CTA of it takes from an SM."""

from __future__ import annotations

import struct
from collections.abc import Iterator

from ..targets import HOPPER, Target

# Records of the `.nv.info` sections.
_WITH_PAYLOAD = 4
_STACK_SIZE, _REGISTER_COUNT, _BRANCH_TARGETS = 0x12, 0x2F, 0x34


class Cubin:
    def __init__(self, image: bytes, kernel: str) -> None:
        self.image, self._kernel = image, kernel
        (start,), (size, count, names) = struct.unpack_from("<Q", image, 0x28), struct.unpack_from("<3H", image, 0x3A)
        headers = [struct.unpack_from("<I20xQQ", image, start + at * size) for at in range(count)]
        table = headers[names][1]
        self._sections: dict[str, tuple[int, int]] = {
            image[table + name : image.index(0, table + name)].decode(): (offset, length)
            for name, offset, length in headers
        }

    def _section(self, name: str) -> bytes:
        offset, length = self._sections[name]
        return self.image[offset : offset + length]

    def _records(self, section: str, wanted: int) -> Iterator[tuple[int, ...]]:
        data, at = self._section(section), 0
        while at < len(data):
            form, kind, length = struct.unpack_from("<BBH", data, at)
            at += 4
            if form == _WITH_PAYLOAD:
                if kind == wanted:
                    yield struct.unpack_from(f"<{length // 4}I", data, at)
                at += length

    @property
    def code(self) -> bytes:
        """The kernel's instructions, and those of the functions that it calls."""
        return self._section(f".text.{self._kernel}")

    @property
    def registers(self) -> int:
        return max(count for _, count in self._records(".nv.info", _REGISTER_COUNT))

    @property
    def stack_bytes(self) -> int:
        """A thread's local memory, which is where registers spill."""
        return max((size for _, size in self._records(".nv.info", _STACK_SIZE)), default=0)

    @property
    def static_shared(self) -> int:
        """What inline PTX or a library declares. The section also counts the bytes that the driver reserves."""
        return max(0, self._sections.get(f".nv.shared.{self._kernel}", (0, 0))[1] - HOPPER.reserved_bytes)

    @property
    def branch_targets(self) -> dict[int, tuple[int, ...]]:
        """Where each indirect branch may go, by its address."""
        targets = {}
        for words in self._records(f".nv.info.{self._kernel}", _BRANCH_TARGETS):
            while words:
                address, _, count = words[:3]
                targets[address], words = words[3 : 3 + count], words[3 + count :]
        return targets

    def ctas_per_sm(self, warps: int, dynamic_shared: int, target: Target = HOPPER) -> int:
        return target.ctas_per_sm(warps, self.registers, dynamic_shared + self.static_shared)
