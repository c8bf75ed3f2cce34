"""Batch norm: its statistics, the normalisation, and its gradients."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from .activations import activation_macro, require_activation
from .rows import RowsSpec, require_beside
from .spec import Recipe, build_spec, co_type, is_gpu, require_choice, tunable

if TYPE_CHECKING:
    from ..ir import KernelDef

_FOLDS = (None, "pixels", "planes")


@dataclass(frozen=True)
class _ChannelsSpec(RowsSpec):
    """A batch is `[images * C, pixels]`, or `[images * pixels, C]` if `channels_last`.

    `stats_dtype` is the type of the statistics that the kernel is given. With
    `channels_last`, `fold` lets a row hold several "pixels", or the `C` "planes" of an
    image.
    """

    channels_last: bool = False
    stats_dtype: str | None = None
    fold: str | None = field(default=None, kw_only=True)

    def check(self, arch: str) -> None:
        super().check(arch)
        require_beside("stats_dtype", self.stats_dtype, self.dtype)
        require_choice("fold", self.fold, _FOLDS if self.channels_last else (None,))

    def macros(self) -> dict[str, object]:
        layout = {
            "CHANNELS_LAST": int(self.channels_last),
            "FOLD": _FOLDS.index(self.fold),
        }
        return (
            super().macros() | layout | {"S": co_type(self.stats_dtype or self.dtype)}
        )


@dataclass(frozen=True)
class _SummingSpec(_ChannelsSpec):
    """A block sums `length` values of a channel, or of `tile` if `channels_last`."""

    length: int | None = tunable()
    tile: int | None = tunable()

    def defaults(self, arch: str) -> Mapping[str, int]:
        if not self.channels_last:
            return {"length": 16384}
        return {"length": 128, "tile": 128 if is_gpu(arch) else 512}

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        if not self.channels_last:
            return {"length": (4096, 16384, 32768)}
        return {"length": (16, 32, 64, 128), "tile": (128, 512, 1024)}


@dataclass(frozen=True)
class BatchNormSpec(_ChannelsSpec):
    """`batch_norm(x, mean, spread, [weight], [bias], [eps], y)`.

    `spread` is the inverse deviation or, with `variance` and `eps`, the variance.
    """

    variance: bool = True
    weight: bool = True
    bias: bool = True
    param_dtype: str | None = None
    activation: str | None = None

    def check(self, arch: str) -> None:
        super().check(arch)
        require_beside("param_dtype", self.param_dtype, self.dtype)
        require_activation(self.activation)

    def recipe(self, arch: str) -> Recipe:
        macros = {
            "P": co_type(self.param_dtype or self.dtype),
            "VARIANCE": int(self.variance),
            "WEIGHT": int(self.weight),
            "BIAS": int(self.bias),
            "ACTIVATION": activation_macro(self.activation),
        }
        return Recipe("batch_norm.co", self.macros() | macros)


@dataclass(frozen=True)
class BatchStatisticsSpec(_SummingSpec):
    """`batch_statistics(x, mean, invstd, eps, [running_mean, running_var, momentum])`.

    `mean` and `invstd` are f32.
    """

    running: bool = False

    def recipe(self, arch: str) -> Recipe:
        macros = self.macros() | {"RUNNING": int(self.running)}
        return Recipe("batch_statistics.co", macros)


@dataclass(frozen=True)
class BatchNormBackwardSpec(_SummingSpec):
    """`batch_norm_backward(dy, x, mean, invstd, [weight], dx, dweight, dbias)`.

    With `by_channel`, one block does all the work of a channel.
    """

    weight: bool = True
    param_dtype: str | None = None
    by_channel: bool = False

    def check(self, arch: str) -> None:
        super().check(arch)
        require_choice("fold", self.fold, (None,))
        if self.by_channel and self.channels_last:
            raise ValueError("by_channel is for channels first: leave it out")
        require_beside("param_dtype", self.param_dtype, self.dtype)

    def defaults(self, arch: str) -> Mapping[str, int]:
        rows = {} if self.by_channel else RowsSpec.defaults(self, arch)
        return {**rows, **super().defaults(arch)}

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        rows = {} if self.by_channel else RowsSpec.candidates(self, arch)
        return {**rows, **super().candidates(arch)}

    def recipe(self, arch: str) -> Recipe:
        macros = {
            "P": co_type(self.param_dtype or self.dtype),
            "WEIGHT": int(self.weight),
            "BY_CHANNEL": int(self.by_channel),
        }
        return Recipe("batch_norm_backward.co", self.macros() | macros)


def build_batch_norm(spec: BatchNormSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)


def build_batch_statistics(spec: BatchStatisticsSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)


def build_batch_norm_backward(
    spec: BatchNormBackwardSpec, arch: str = "cpu"
) -> KernelDef:
    return build_spec(spec, arch)
