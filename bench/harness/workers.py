"""Child processes under a watchdog, so that a hang or a crash costs one job and no more."""

import multiprocessing
import multiprocessing.connection
import os
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import Any

_START_SECONDS = 120.0
_to_parent: Any = None


class WorkerError(Exception):
    """A job raised, crashed or hung. The first line says which, and at what step."""


def watch(step: str, seconds: float) -> None:
    """Tell the watchdog what this job does next, and how long that may take. Outside a worker it does nothing."""
    if _to_parent is not None:
        _to_parent.send(("step", (step, seconds)))


def _serve(pipe: Any) -> None:
    global _to_parent
    _to_parent = pipe
    multiprocessing.current_process().daemon = False  # so that a job may have workers of its own
    threading.Thread(target=_die_with_parent, daemon=True).start()
    while True:
        function, args = pipe.recv()
        try:
            pipe.send(("done", function(*args)))
        except Exception as error:
            summary = f"{type(error).__name__}: {error}".strip().splitlines()[0]
            pipe.send(("raised", f"{summary}\n{traceback.format_exc()}"))


def _die_with_parent() -> None:
    """An orphan whose kernel hangs would hold the GPU for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


class Worker:
    """Runs one job at a time. Any failure ends the process, as a CUDA error outlives its job; the next starts anew."""

    def __init__(self, context: Any = None) -> None:
        self._context = context or multiprocessing.get_context("fork")
        self._process: Any = None
        self._step = ""
        self.pipe: Any = None
        self.deadline = 0.0
        self.value: Any = None

    def submit(self, function: Callable[..., Any], *args: Any) -> None:
        if self._process is None:
            self.pipe, theirs = self._context.Pipe()
            self._process = self._context.Process(target=_serve, args=(theirs,), daemon=True)
            self._process.start()
            theirs.close()
        self._step, self.deadline = "starting", time.monotonic() + _START_SECONDS
        self.pipe.send((function, args))

    def finished(self) -> bool:
        """Whether the job has ended, leaving its result or a `WorkerError` in `value`. Does not block."""
        while self.pipe.poll():
            try:
                kind, content = self.pipe.recv()
            except (EOFError, OSError):
                self._process.join(5)
                return self._fail(f"the process died with exit code {self._process.exitcode}")
            if kind == "done":
                self.value = content
                return True
            if kind == "raised":
                return self._fail(content)
            self._step, self.deadline = content[0], time.monotonic() + content[1]
        return time.monotonic() > self.deadline and self._fail("hung, and was killed")

    def result(self) -> Any:
        while not self.finished():
            _wait([self])
        if isinstance(self.value, WorkerError):
            raise self.value
        return self.value

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        self.submit(function, *args)
        return self.result()

    def close(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join(30)
            self.pipe.close()
            self._process = None

    def _fail(self, what: str) -> bool:
        self.value = WorkerError(f"{self._step}: {what}")
        self.close()
        return True


def in_child(function: Callable[..., Any], *args: Any) -> Any:
    """Runs one job in a new process."""
    worker = Worker()
    try:
        return worker.call(function, *args)
    finally:
        worker.close()


def _wait(workers: Iterable[Worker]) -> None:
    deadlines = {worker.pipe: worker.deadline for worker in workers}
    multiprocessing.connection.wait(list(deadlines), max(0.0, min(deadlines.values()) - time.monotonic()))


def run_all(function: Callable[..., Any], jobs: Iterable[tuple[Any, ...]], processes: int) -> Iterator[tuple[int, Any]]:
    """Yield each job's index with its result or its `WorkerError`, as they end."""
    waiting = list(enumerate(jobs))[::-1]
    idle = [Worker() for _ in range(processes)]
    busy: dict[Worker, int] = {}
    try:
        while waiting or busy:
            while waiting and idle:
                worker = idle.pop()
                busy[worker], args = waiting.pop()
                worker.submit(function, *args)
            _wait(busy)
            for worker in [worker for worker in busy if worker.finished()]:
                idle.append(worker)
                yield busy.pop(worker), worker.value
    finally:
        for worker in (*idle, *busy):
            worker.close()
