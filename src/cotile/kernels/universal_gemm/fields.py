"""The rules for each field of a spec on its own, whatever the chip."""

from __future__ import annotations

from dataclasses import fields

from ...helpers import SchedulePolicy
from .spec import DataSpec, TileSpec, TraitSpec, UniversalGemmSpec

SCHEDULERS = {
    "pinned": SchedulePolicy(),
    "priority": SchedulePolicy(priority=True),
    "free": SchedulePolicy(pin=False),
}
_INPUTS = ("f16", "bf16", "f32", "i8", "fp8", "bf8")
_CHOICES = {
    "lds_buffers": (1, 2),
    "lds_layout": ("xor", "padded"),
    "direct_to_lds": (False, True),
    "scheduler": tuple(SCHEDULERS),
    "epilogue": ("cshuffle", "direct"),
    "dtype_a": _INPUTS,
    "dtype_b": _INPUTS,
    "dtype_c": ("f16", "bf16", "f32", "i32"),
    "layout": ("RCR", "RRR"),
}
_LARGEST = 1024


def check_fields(spec: UniversalGemmSpec) -> None:
    """Raise `ValueError` for the first field whose value means nothing."""
    if not (isinstance(spec.name, str) and spec.name.isidentifier()):
        raise ValueError(f"name is {spec.name!r}: use an identifier such as 'gemm'")
    for name, kind in ("tile", TileSpec), ("trait", TraitSpec), ("data", DataSpec):
        part = getattr(spec, name)
        if part is None and kind is TileSpec:
            continue
        if not isinstance(part, kind):
            raise ValueError(f"{name} is {part!r}: use a {kind.__name__}")
        for field in fields(kind):
            value = getattr(part, field.name)
            if value is not None or field.default is not None:
                _check_value(field.name, value)


def _check_value(name: str, value: object) -> None:
    if choices := _CHOICES.get(name):
        if type(value) is not type(choices[0]) or value not in choices:
            allowed = " or ".join(map(repr, choices))
            raise ValueError(f"{name} is {value!r}: use {allowed}")
    elif type(value) is not int or not 1 <= value <= _LARGEST:
        raise ValueError(f"{name} is {value!r}: use an integer from 1 to {_LARGEST}")
