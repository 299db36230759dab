"""Stands between a program and its caller, so that something can follow the program however that ends."""

from __future__ import annotations

import contextlib
import ctypes
import os
import resource
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

_PR_SET_PDEATHSIG = 1
# Ctrl-Z and its kin stop this process too, which is how a shell knows that the job has stopped.
_WATCHED = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
# The members of a group get their signal one after another.
_SECONDS_APART = 0.05


def supervise(afterwards: Callable[[], None]) -> None:
    """Returns in a child, which is to be the program. The parent calls `afterwards`, and ends as the child did."""
    sys.stdout.flush()
    sys.stderr.flush()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _WATCHED)
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it is ignored, there is no status to wait for.
    parent = os.getpid()
    if not (child := os.fork()):
        _die_with(parent)
        signal.signal(signal.SIGCHLD, on_child)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return
    status = _wait(child)
    try:
        afterwards()
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        _end_as(status)


def _die_with(parent: int) -> None:
    """SIGKILL cannot be passed on."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    if os.getppid() != parent:
        os.kill(os.getpid(), signal.SIGKILL)


def _wait(child: int) -> int:
    """Passes on each signal that the child has not had itself. Many programs take a second one for an order to quit."""
    with contextlib.closing(_Witness()) as witness:
        while True:
            received = signal.sigwaitinfo(_WATCHED)
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                return os.waitstatus_to_exitcode(status)
            if received.si_signo == signal.SIGCHLD:
                continue
            has_had_it = witness.has_had(received.si_signo) and os.getpgid(child) == os.getpgrp()
            if not has_had_it and received.si_pid != child:
                os.kill(child, received.si_signo)


class _Witness:
    """A third process. Nothing else tells a signal for this process from one for its whole group, as Ctrl-C is."""

    def __init__(self) -> None:
        (questions, self._ask), (self._hear, answers) = os.pipe(), os.pipe()
        self._pid = os.fork()
        if not self._pid:
            try:
                os.close(self._ask)
                while question := os.read(questions, 1):
                    os.write(answers, b"y" if signal.sigtimedwait(question, _SECONDS_APART) else b"n")
            finally:
                os._exit(0)
        os.close(questions)
        os.close(answers)

    def has_had(self, number: int) -> bool:
        try:
            os.write(self._ask, bytes([number]))
        except BrokenPipeError:  # It was killed.
            signal.sigtimedwait([signal.SIGPIPE], 0)
            return False
        return os.read(self._hear, 1) == b"y"

    def close(self) -> None:
        os.kill(self._pid, signal.SIGKILL)
        os.waitpid(self._pid, 0)


def _end_as(status: int) -> NoReturn:
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # The core that counts is the child's.
        with contextlib.suppress(OSError):  # SIGKILL has no handler.
            signal.signal(-status, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
        os.kill(os.getpid(), -status)
    os._exit(status if status >= 0 else 128 - status)
