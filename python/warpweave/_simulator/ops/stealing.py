"""Cluster launch control: a running cluster cancels one that has not started, and learns its ids."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..errors import SimulationError
from ..ir import Op
from ..meanings import meaning
from ..races import READ
from ..shared_memory import View
from ..warps import Warp
from . import shared, tma
from .addresses import Place, locate

if TYPE_CHECKING:
    from ..team import Team
    from .ptx import Snippet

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


def _words(team: Team, place: Place) -> View:
    if place.start % 16:
        raise team.fault(f"a cancellation's response needs an address that is a multiple of 16, not {place.start}")
    return place.view(team, (_WORDS,), "i32")


def _request(team: Team, issuer: Warp, response: Any, barrier: Any, to_all: bool) -> None:
    cluster = team.cta.cluster
    if team.refusal:
        raise SimulationError(
            "a request to cancel a cluster is undefined once one is known to have failed"
            + team.refusal.explain(f"warp {issuer.id} sees the failure")
            + team.site().explain("and asks again")
        )
    ids = cluster.launch.cancel(cluster)
    words = np.array([*(ids or _NO_IDS), _CANCELLED if ids else _REFUSED], np.int32)
    view, targets = _words(team, locate(team, response)), cluster.ctas if to_all else [team.cta]
    tma.deliver(team, words, view, locate(team, barrier).origin, [issuer], targets, kind=_ANSWER)


@meaning("ttng.clc_try_cancel")
def try_cancel(team: Team, op: Op, response: View, barrier: View) -> None:
    _request(team, team.warps[0], response, barrier, to_all=False)


def _read(team: Team, view: View) -> Any:
    values, unwritten, origin = shared.read(team, view)
    if unwritten.any():
        raise SimulationError(origin)
    team.touch(view.buffer, READ, tma.shares(team, view, 1) * len(team.warps))
    return values


@meaning("ttng.clc_load_result")
def load_response(team: Team, op: Op, view: View) -> Response:
    return Response(*_read(team, _words(team, locate(team, view))))


@meaning("ttng.clc_is_canceled")
def is_cancelled(team: Team, op: Op, response: Any) -> Any:
    if not isinstance(response, Response) or response.outcome not in (_CANCELLED, _REFUSED):
        raise team.fault("these 128 bits are not the response to a request to cancel a cluster")
    if response.outcome == _REFUSED:
        team.refusal = team.site()
    return response.outcome == _CANCELLED


@meaning("ttng.clc_get_program_id")
def cancelled_id(team: Team, op: Op, response: Response) -> Any:
    return response[op.attrs["dim"]]


def load(snippet: Snippet, opcode: str, modifiers: list[str], target: str, *address: str) -> None:
    """`ld.shared` of a word or of a response, by every thread."""
    if modifiers not in (["shared", "b32"], ["shared", "b128"]) or not snippet.guard.all():
        raise snippet.unknown()
    team, place = snippet.team, locate(snippet.team, snippet.read(*address))
    if "b32" in modifiers:
        snippet.write(target, _read(team, place.view(team, (1,), "i32"))[0])
    else:
        snippet.write(target, Response(*_read(team, _words(team, place))))


def control(snippet: Snippet, opcode: str, modifiers: list[str], first: str, *rest: str) -> None:
    team = snippet.team
    if modifiers[0] == "try_cancel":
        if issuer := snippet.issuer():
            _request(team, issuer, snippet.read(first), snippet.read(*rest), "multicast::cluster::all" in modifiers)
    elif modifiers[1] == "is_canceled":
        snippet.write(first, is_cancelled(team, team.op, snippet.read(*rest)))
    elif (axis := modifiers[1].removeprefix("get_first_ctaid::")) in ("x", "y", "z"):
        snippet.write(first, getattr(snippet.read(*rest), axis))
    else:
        raise snippet.unknown()
