"""Cluster launch control: a running cluster cancels one that has not started, and learns its ids."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ...errors import SimulationError
from ...execution.handlers import handler
from ...execution.partition import Partition
from ...ir.module import Op
from ...memory.shared_memory import View
from ...sync.races import READ
from ...sync.warps import Warp
from .. import shared, tma
from .addresses import Place, locate
from .snippet import Snippet

_ANSWER = tma.LOAD._replace(verb="asks for a cancellation's response in it", completion="a wait on its mbarrier")
_WORDS = 4
_CANCELLED, _REFUSED = 0x434C_4331, 0x434C_4330  # the last word of a response
# A refusal's ids are undefined. These are outside every grid.
_NO_IDS = (0x7EAD_BEEF,) * 3


class Response(NamedTuple):
    """The 128 bits of a register."""

    x: Any
    y: Any
    z: Any
    outcome: Any


def _words(partition: Partition, place: Place) -> View:
    if place.start % 16:
        raise partition.fault(f"a cancellation's response needs an address that is a multiple of 16, not {place.start}")
    return place.view(partition, (_WORDS,), "i32")


def _request(partition: Partition, issuer: Warp, response: Any, barrier: Any, to_all: bool) -> None:
    cluster = partition.cta.cluster
    if partition.refusal:
        raise SimulationError(
            "a request to cancel a cluster is undefined once one is known to have failed"
            + partition.refusal.explain(f"warp {issuer.id} sees the failure")
            + partition.site().explain("and asks again")
        )
    ids = cluster.launch.cancel(cluster)
    words = np.array([*(ids or _NO_IDS), _CANCELLED if ids else _REFUSED], np.int32)
    view, targets = _words(partition, locate(partition, response)), cluster.ctas if to_all else [partition.cta]
    tma.deliver(partition, words, view, locate(partition, barrier).origin, [issuer], targets, kind=_ANSWER)


@handler("ttng.clc_try_cancel")
def try_cancel(partition: Partition, op: Op, response: View, barrier: View) -> None:
    _request(partition, partition.warps[0], response, barrier, to_all=False)


def _read(partition: Partition, view: View) -> Any:
    values = shared.read_defined(partition, view)
    partition.touch(view.buffer, READ, tma.shares(partition, view, 1) * len(partition.warps))
    return values


@handler("ttng.clc_load_result")
def load_response(partition: Partition, op: Op, view: View) -> Response:
    return Response(*_read(partition, _words(partition, locate(partition, view))))


@handler("ttng.clc_is_canceled")
def is_cancelled(partition: Partition, op: Op, response: Any) -> Any:
    if not isinstance(response, Response) or response.outcome not in (_CANCELLED, _REFUSED):
        raise partition.fault("these 128 bits are not the response to a request to cancel a cluster")
    if response.outcome == _REFUSED:
        partition.refusal = partition.site()
    return response.outcome == _CANCELLED


@handler("ttng.clc_get_program_id")
def cancelled_id(partition: Partition, op: Op, response: Response) -> Any:
    return response[op.attrs["dim"]]


def load(snippet: Snippet, opcode: str, modifiers: list[str], target: str, *address: str) -> None:
    """`ld.shared` of a word or of a response, by every thread."""
    if modifiers not in (["shared", "b32"], ["shared", "b128"]) or not snippet.guard.all():
        raise snippet.unknown()
    partition, place = snippet.partition, locate(snippet.partition, snippet.read(*address))
    if "b32" in modifiers:
        snippet.write(target, _read(partition, place.view(partition, (1,), "i32"))[0])
    else:
        snippet.write(target, Response(*_read(partition, _words(partition, place))))


def control(snippet: Snippet, opcode: str, modifiers: list[str], first: str, *rest: str) -> None:
    partition = snippet.partition
    if modifiers[0] == "try_cancel":
        if issuer := snippet.issuer():
            _request(
                partition, issuer, snippet.read(first), snippet.read(*rest), "multicast::cluster::all" in modifiers
            )
    elif modifiers[1] == "is_canceled":
        snippet.write(first, is_cancelled(partition, partition.op, snippet.read(*rest)))
    elif (axis := modifiers[1].removeprefix("get_first_ctaid::")) in ("x", "y", "z"):
        snippet.write(first, getattr(snippet.read(*rest), axis))
    else:
        raise snippet.unknown()
