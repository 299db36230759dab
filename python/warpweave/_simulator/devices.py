"""The devices that the simulator can stand in for."""

from __future__ import annotations

from typing import NamedTuple


class Device(NamedTuple):
    backend: str
    arch: int | str
    lanes: int
    shared_bytes: int
    processors: int
    capability: tuple[int, int]  # as PyTorch gives it


DEVICES = {
    "sm_90": Device("cuda", 90, 32, 227 * 1024, 132, (9, 0)),
    "sm_100": Device("cuda", 100, 32, 227 * 1024, 148, (10, 0)),
    "gfx942": Device("hip", "gfx942", 64, 64 * 1024, 304, (9, 4)),
    "gfx950": Device("hip", "gfx950", 64, 160 * 1024, 256, (9, 5)),
    "gfx1250": Device("hip", "gfx1250", 32, 320 * 1024, 256, (12, 5)),
}
