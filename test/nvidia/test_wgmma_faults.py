"""The check of machine code, on fragments of SASS."""

import pytest

from warpweave._compiler.nvidia import sass, wgmma_faults
from warpweave._compiler.nvidia.wgmma_faults import Kind

BASE = "S2UR UR6, SR_CgaCtaId"
SET = [BASE, "UMOV UR7, 0x40000040"]
DOT = "HGMMA.64x32x16.F32 R72, R24, gdesc[UR4], R72, gsb0"
XOR = "ULOP3.LUT UR{}, UR7, UR6, URZ, 0x3c, !UPT".format
WAIT = "WARPGROUP.DEPBAR.LE gsb0, {:#x}".format


def faults(*lines):
    text = "\n".join(f"/*{16 * at:04x}*/ {line} ;" for at, line in enumerate([*lines, "EXIT"]))
    return [fault.kind for fault in wgmma_faults.find(sass.split(list(sass.parse(text)), {}))]


@pytest.mark.parametrize(
    ("lines", "wanted"),
    [
        ([*SET, DOT], []),
        ([*SET, "UIADD3.64 UR6, UR6, 0x2, URZ", DOT], []),
        ([BASE, "MOV R2, 0x40000040", "STL [R1+0x8], R2", "LDL R3, [R1+0x8]", "R2UR UR7, R3", DOT], []),
        (["S2UR UR7, SR_CgaCtaId", "UMOV UR6, 0x40000040", XOR(7), XOR(6), XOR(7), DOT], []),
        ([*SET, XOR(7), DOT], [Kind.STRANGE_DESCRIPTOR]),
        ([BASE, DOT], [Kind.UNSET_DESCRIPTOR]),
        ([BASE, "UIADD3.X UR7, UR45, 0x40000040, URZ, UP0, !UPT", DOT], [Kind.UNSET_DESCRIPTOR]),
        ([BASE, "@P0 BRA 0x30", "UMOV UR7, 0x40000040", DOT], [Kind.UNSET_DESCRIPTOR]),
        ([BASE, "UIADD3.X UR7, UR6, 0x40000040, URZ, UP0, !UPT", DOT], [Kind.STRANGE_DESCRIPTOR]),
        ([BASE, "UMOV UR7, 0x1", "@P0 BRA 0x40", "UMOV UR7, 0x40000040", DOT], [Kind.STRANGE_DESCRIPTOR]),
        (["UMOV UR6, 0x40", "UMOV UR7, 0x40000040", DOT], [Kind.STRANGE_DESCRIPTOR]),
        ([*SET, "HGMMA.64x32x16.F32 R72, gdesc[UR4], R72, gsb0"], [Kind.UNSET_DESCRIPTOR]),
    ],
)
def test_descriptors(lines, wanted):
    assert faults(*lines) == wanted


@pytest.mark.parametrize(
    ("lines", "is_reused"),
    [
        ([DOT, "MOV R27, RZ"], True),
        ([DOT, "LDSM.16.M88.4 R21, [R0]"], True),
        ([DOT, "MOV R28, RZ", "ISETP.GT.AND P0, PT, R24, RZ, PT", "STS [R0], R24"], False),
        ([DOT, WAIT(0), "MOV R24, RZ"], False),
        ([DOT, WAIT(1), "MOV R24, RZ"], True),
        ([DOT, DOT.replace("R24", "R28"), WAIT(1), "MOV R24, RZ"], False),
        (["MOV R24, RZ", DOT, WAIT(1), "@P0 BRA 0x20"], True),
    ],
)
def test_register_operands(lines, is_reused):
    assert faults(*SET, *lines) == [Kind.REUSED_OPERAND] * is_reused
