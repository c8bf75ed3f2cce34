"""The target that runs on the device of a tensor."""

from __future__ import annotations

import sys

from ..arch.nvidia import target_for
from ..runtime.targets import TARGETS
from ..runtime.tensors.memory import Unusable
from ..runtime.tensors.pytorch import loaded_torch
from .arrays import TORCH, Arrays, Tensor

_KNOWN: dict[tuple[str, str], str] = {}


def _chip(arrays: Arrays, x: Tensor) -> int | str:
    """Ten times NVIDIA's compute capability, or the name of any other chip."""
    if arrays is TORCH:
        torch = loaded_torch()
        if not x.is_cuda:
            return str(x.device)
        facts = torch.cuda.get_device_properties(x.device)
        if torch.version.hip:
            return str(facts.gcnArchName).partition(":")[0]
        return int(10 * facts.major + facts.minor)
    runtime = sys.modules["cupy"].cuda.runtime
    if runtime.is_hip:
        name: bytes = runtime.getDeviceProperties(x.device.id)["gcnArchName"]
        return name.decode().partition(":")[0]
    return int(x.device.compute_capability)


def gpu_target(arrays: Arrays, x: Tensor) -> str:
    """For a tensor that is not on the CPU. Raises `Unusable`."""
    key = arrays.name, str(x.device)
    if key not in _KNOWN:
        chip = _chip(arrays, x)
        target = target_for(chip) if isinstance(chip, int) else chip
        if target is None or target not in TARGETS:
            name = f"sm_{chip}" if isinstance(chip, int) else chip
            problem = f"is on the device {name}, for which there is no target"
            raise Unusable("argument-device", problem, "move it to the CPU")
        _KNOWN[key] = target
    return _KNOWN[key]
