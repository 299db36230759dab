"""Runs one of Triton's stage functions with our own steps between its passes.

The function runs unchanged, on a copy of its globals in which the pass manager and the pass constructors are stand-ins.
So no global changes, compiles in other threads are unaffected, and Triton's list of passes is never repeated here.
"""

from __future__ import annotations

import contextlib
import contextvars
import types
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from triton._C.libtriton import ir

# Takes the module ahead of a pass, and returns the one to go on with.
Step = Callable[[Any], Any]

# The globals through which a stage hands its module or its pass manager to C++.
_NATIVE = ("passes", "nvidia", "amd", "llvm", "instrument")

_observers: contextvars.ContextVar[tuple[tuple[str, Step], ...]] = contextvars.ContextVar("observers", default=())


@contextlib.contextmanager
def observing(name: str, step: Step) -> Iterator[None]:
    """Runs `step` ahead of the pass `name`, after our own step there, in each stage that this thread splits."""
    token = _observers.set((*_observers.get(), (name, step)))
    try:
        yield
    finally:
        _observers.reset(token)


def is_observed(name: str) -> bool:
    return any(at == name for at, _ in _observers.get())


def is_stock_failure(error: RuntimeError) -> bool:
    """Whether one of Triton's passes has failed, or has stopped at an assertion."""
    return "PassManager::run failed" in str(error)


def call_with(stage: Any, overrides: Mapping[str, Any], *args: Any) -> Any:
    """Calls a function or bound method with some of its globals replaced."""
    function = getattr(stage, "__func__", stage)
    scope = {**function.__globals__, **overrides}
    copy = types.FunctionType(function.__code__, scope, function.__name__, function.__defaults__, function.__closure__)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy(stage.__self__, *args) if isinstance(stage, types.MethodType) else copy(*args)


def run_stage(stage: Any, module: Any, *args: Any, before: Mapping[str, Step], skip: Collection[str] = ()) -> Any:
    """Calls `stage(module, *args)`.

    `before` maps a pass constructor's name, such as "add_pipeline", to the step that runs ahead of that pass.
    Passes named in `skip` are left out; a step may add to that collection. It is an error if Triton lacks any of them.
    """
    run = _Run(module, [*before.items(), *_observers.get()], skip)
    function = getattr(stage, "__func__", stage)
    scope = function.__globals__
    overrides: dict[str, Any] = {name: _Native(run, scope[name], name) for name in _NATIVE if name in scope}
    overrides["ir"] = Overlay(ir, pass_manager=lambda context: _PassManager(run))
    result = call_with(stage, overrides, _CurrentModule(run), *args)
    if missed := [name for name, _ in run.steps if name in before]:
        raise RuntimeError(f"Triton's {stage.__name__} never added the pass {missed[0]}")
    # Whether it adds one of these may depend on the target. Under another name, that pass would have run.
    if unknown := [name for name in skip if name not in function.__code__.co_names]:
        raise RuntimeError(f"Triton's {stage.__name__} has no pass {unknown[0]} to skip")
    return _unwrap(result)


class _Reached(BaseException):
    """Ends a stage early. Not an `Exception`, which could be taken for a failed pass."""


def run_until(name: str, stage: Any, module: Any, *args: Any) -> Any:
    """Calls `stage(module, *args)` only as far as the pass `name`, and returns the module ahead of that."""

    def stop(reached: Any) -> Any:
        raise _Reached(reached)

    try:
        run_stage(stage, module, *args, before={name: stop})
    except _Reached as reached:
        return reached.args[0]
    raise AssertionError("`run_stage` raises if it misses a step")


class Overlay:
    """An object with some attributes replaced."""

    def __init__(self, target: Any, **overrides: Any) -> None:
        vars(self).update(overrides, _target=target)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._target, name)


class _Run:
    def __init__(self, module: Any, steps: list[tuple[str, Step]], skip: Collection[str]) -> None:
        self.module, self.steps, self.skip = module, steps, skip

    def take_steps(self, name: str) -> list[Step]:
        taken = [step for at, step in self.steps if at == name]
        self.steps = [entry for entry in self.steps if entry[0] != name]
        return taken


class _CurrentModule:
    """Stands for the stage's module, which a step may replace."""

    def __init__(self, run: _Run) -> None:
        self._run = run

    def __getattr__(self, name: str) -> Any:
        return getattr(self._run.module, name)

    def __str__(self) -> str:
        return str(self._run.module)


class _PassManager:
    def __init__(self, run: _Run) -> None:
        self._run = run
        self._debug = False
        self.native = ir.pass_manager(run.module.context)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.native, name)

    def enable_debug(self) -> Any:
        self._debug = True
        return self.native.enable_debug()

    def run(self, module: Any, *args: Any) -> None:
        self.native.run(_unwrap(module), *args)

    def split(self, name: str) -> None:
        """Runs the passes added so far, then the steps that go ahead of the pass `name`."""
        steps = self._run.take_steps(name)
        if not steps:
            return
        self.native.run(self._run.module, name)
        for step in steps:
            self._run.module = step(self._run.module)
        self.native = ir.pass_manager(self._run.module.context)
        if self._debug:
            self.native.enable_debug()


class _Native:
    """Stands for a namespace or a function of libtriton."""

    def __init__(self, run: _Run, target: Any, name: str) -> None:
        self._run, self._target, self._name = run, target, name

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._target, name)
        wrap = isinstance(value, types.ModuleType) or (callable(value) and not isinstance(value, type))
        return _Native(self._run, value, name) if wrap else value

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], _PassManager):
            args[0].split(self._name)
            if self._name in self._run.skip:
                return None
        return self._target(*map(_unwrap, args), **kwargs)


def _unwrap(value: Any) -> Any:
    if isinstance(value, _PassManager):
        return value.native
    return value._run.module if isinstance(value, _CurrentModule) else value
