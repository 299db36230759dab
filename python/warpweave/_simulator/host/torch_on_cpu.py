"""Lets a script that was written for a GPU run unchanged: what it puts on "cuda" goes to the CPU."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from ..devices import DEVICES


def redirect(name: str) -> None:
    """Lasts for the rest of the process."""
    import torch

    def on_cpu(value: Any) -> Any:
        is_gpu = isinstance(value, (str, torch.device)) and str(value).partition(":")[0] == "cuda"
        return "cpu" if is_gpu else value

    class OnCpu(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            kwargs = dict(kwargs or {})
            if function in (torch.Tensor.cuda, torch.Tensor.pin_memory):
                return args[0]
            if function is torch.Tensor.to:
                args = tuple(map(on_cpu, args))
            if kwargs.get("device") is not None:
                kwargs["device"] = "cpu" if isinstance(kwargs["device"], int) else on_cpu(kwargs["device"])
            return function(*args, **kwargs)

    device = DEVICES[name]
    major, minor = device.capability
    properties = SimpleNamespace(
        name=f"simulated {name}",
        gcnArchName=name,
        major=major,
        minor=minor,
        multi_processor_count=device.processors,
        warp_size=device.lanes,
    )
    answers = {
        "is_available": True,
        "is_bf16_supported": True,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "current_device": 0,
        "_get_device_index": 0,  # for `with torch.cuda.device(tensor.device)`
        "get_device_name": properties.name,
        "get_device_capability": device.capability,
        "get_device_properties": properties,
        **dict.fromkeys(("synchronize", "set_device", "empty_cache", "_exchange_device", "_maybe_exchange_device")),
    }
    for function, answer in answers.items():
        setattr(torch.cuda, function, lambda *_, answer=answer, **__: answer)
    torch.Tensor.is_cuda = property(lambda _: True)
    OnCpu().__enter__()
