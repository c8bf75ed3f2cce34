"""Batch norm, on `[N, C, ...]` in either memory format."""

from __future__ import annotations

from math import prod
from typing import Any

from ..kernels.batch_norm import (
    BatchNormBackwardSpec,
    BatchNormSpec,
    BatchStatisticsSpec,
)
from ..kernels.spec import is_gpu
from ..runtime.cpu.threads import get_num_threads
from .arrays import Tensor
from .call import Call
from .parameters import check_activation, dtype_beside, flag, number, present

# Rows shorter than this leave a vector's lanes idle. They are folded into longer ones.
_SHORT_ROW, _FOLDED_ROW = 16, 256
# Fewer folded rows do not repay the tables of one value a column.
_LEAST_ROWS = 8
# Rows this wide meet in few sets of a CPU's cache, which then holds only so many.
_WIDE_ROW, _WIDE_LENGTH = 512, 16
# Smaller planes are read faster side by side, and more values outgrow an L2 cache.
_LEAST_PLANE, _CACHED_VALUES, _CHANNELS_A_THREAD = 128, 1 << 16, 4


class _Batch:
    """The tensor `x` of a call, and how the kernels see it and those like it."""

    def __init__(self, call: Call, x: Tensor, activation: str | None = None) -> None:
        self.call, self.x, self.dtype = call, x, call.dtype("x")
        if x.ndim < 2:
            problem = f"'x' has the shape {list(x.shape)}"
            raise call.error("argument-shape", problem, "pass one of [N, C, ...]")
        check_activation(call, activation)
        self.activation = activation
        images, self.channels, pixels = x.shape[0], x.shape[1], prod(x.shape[2:])
        self.count = images * pixels
        strides = call.arrays.strides(x)
        self.channels_last = pixels == 1 or (self.channels > 1 and strides[1] == 1)
        if self.channels_last:
            self.order = [0, *range(2, x.ndim), 1]
            self._view = self.count, self.channels
        else:
            self.order = list(range(x.ndim))
            self._view = images * self.channels, pixels

    def matrix(self, tensor: Tensor, shape: tuple[int, int] | None = None) -> Tensor:
        return self.call.arrays.permute(tensor, self.order).reshape(shape or self._view)

    def folded(self) -> tuple[tuple[int, int], dict[str, Any]]:
        """The shape of a matrix with longer rows, if it needs them, and its fields."""
        (rows, length), count, fold = self._view, 1, None
        arrays = self.call.arrays
        is_short = rows > 0 and 0 < length < _SHORT_ROW
        if is_short and arrays.is_contiguous(arrays.permute(self.x, self.order)):
            if self.channels_last:
                most = min(_FOLDED_ROW // length, rows // _LEAST_ROWS)
                count = next((n for n in range(most, 1, -1) if rows % n == 0), 1)
            elif rows >= _LEAST_ROWS * self.channels:
                count = self.channels
        if count > 1:
            fold = "pixels" if self.channels_last else "planes"
        fields = {"channels_last": self.channels_last or count > 1, "fold": fold}
        return (rows // count, length * count), fields

    def has_cached_channels(self) -> bool:
        """Whether a CPU's threads can share out channels that each fit a cache."""
        if self.channels_last or is_gpu(self.call.target):
            return False
        return bool(
            self._view[1] >= _LEAST_PLANE
            and self.count <= _CACHED_VALUES
            and self.channels >= _CHANNELS_A_THREAD * get_num_threads()
        )

    def per_channel(self, **tensors: Tensor) -> str:
        """Checks tensors of `[C]`, and gives their type."""
        for name in tensors:
            self.call.require_shape(name, (self.channels,))
        return dtype_beside(self.call, self.dtype, **tensors)

    def require(self, hint: str, **tensors: Tensor) -> None:
        for name in (name for name, tensor in tensors.items() if tensor is None):
            raise self.call.error("argument-type", f"'{name}' is None", hint)

    def output(self) -> Tensor:
        return self.call.output(self.x.shape, self.dtype, self.order)

    def measure(self, eps: float, *running: Tensor) -> list[Tensor]:
        """The mean and the inverse deviation. `running` is as the kernel takes it."""
        call = self.call
        found = [call.empty((self.channels,), "f32") for _ in range(2)]
        stats_dtype = call.arrays.dtype(running[0]) if running else None
        shape, layout = self.folded()
        if (
            layout["channels_last"]
            and shape[1] >= _WIDE_ROW
            and not is_gpu(call.target)
        ):
            layout["length"] = _WIDE_LENGTH
        spec = BatchStatisticsSpec(
            self.dtype, stats_dtype=stats_dtype, running=bool(running), **layout
        )
        call.run(spec, self.matrix(self.x, shape), *found, eps, *running)
        return found

    def normalise(
        self, y: Tensor, stats: list[Tensor], weight: Tensor, bias: Tensor, *eps: float
    ) -> Tensor:
        """With `eps`, the second of `stats` is a variance."""
        call, (shape, layout) = self.call, self.folded()
        spec = BatchNormSpec(
            self.dtype,
            **layout,
            stats_dtype=call.arrays.dtype(stats[0]),
            variance=bool(eps),
            weight=weight is not None,
            bias=bias is not None,
            param_dtype=self.per_channel(weight=weight, bias=bias),
            activation=self.activation,
        )
        params = present(weight, bias)
        x, to = self.matrix(self.x, shape), self.matrix(y, shape)
        call.run(spec, x, *stats, *params, *eps, to)
        return call.finish(y)


def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor = None,
    bias: Tensor = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
    *,
    activation: str | None = None,
    out: Tensor = None,
) -> Tensor:
    """`activation((x - mean) / sqrt(variance + eps) * weight + bias)`, by channel.

    In `training` the statistics are the batch's, and the running ones, which may then
    be None, are updated in place.
    """
    running = {"running_mean": running_mean, "running_var": running_var}
    call = Call("batch_norm", out, x=x, **running, weight=weight, bias=bias)
    if flag(call, "training", training):
        return _train(call, momentum, eps, activation)[0]
    x, mean, variance, weight, bias = call.tensors
    batch = _Batch(call, x, activation)
    hint = "pass it, or training=True"
    batch.require(hint, running_mean=mean, running_var=variance)
    batch.per_channel(running_mean=mean, running_var=variance)
    eps = number(call, "eps", eps, 0)
    return batch.normalise(batch.output(), [mean, variance], weight, bias, eps)


def batch_norm_training(
    x: Tensor,
    running_mean: Tensor = None,
    running_var: Tensor = None,
    weight: Tensor = None,
    bias: Tensor = None,
    momentum: float = 0.1,
    eps: float = 1e-5,
    *,
    activation: str | None = None,
    out: Tensor = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """`batch_norm` in training, and the batch's mean and inverse deviation in f32."""
    running = {"running_mean": running_mean, "running_var": running_var}
    call = Call("batch_norm_training", out, x=x, **running, weight=weight, bias=bias)
    y, mean, invstd = _train(call, momentum, eps, activation)
    return y, call.export(mean), call.export(invstd)


def _train(
    call: Call, momentum: float, eps: float, activation: str | None
) -> tuple[Tensor, Tensor, Tensor]:
    x, mean, variance, weight, bias = call.tensors
    batch = _Batch(call, x, activation)
    if running := present(mean, variance):
        batch.require("pass both or neither", running_mean=mean, running_var=variance)
        running.append(number(call, "momentum", momentum))
    batch.per_channel(running_mean=mean, running_var=variance)
    batch.per_channel(weight=weight, bias=bias)
    if batch.count == 1:
        problem = f"'x' of the shape {list(x.shape)} has one value for each channel"
        raise call.error("argument-shape", problem, "train on a larger batch")
    eps, y = number(call, "eps", eps, 0), batch.output()
    stats = batch.measure(eps, *running if batch.count else ())
    return batch.normalise(y, stats, weight, bias), stats[0], stats[1]


def batch_norm_inference(
    x: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor = None,
    bias: Tensor = None,
    *,
    activation: str | None = None,
    out: Tensor = None,
) -> Tensor:
    """`activation((x - mean) * invstd * weight + bias)`, by channel."""
    stats = {"mean": mean, "invstd": invstd}
    call = Call("batch_norm_inference", out, x=x, **stats, weight=weight, bias=bias)
    x, mean, invstd, weight, bias = call.tensors
    batch = _Batch(call, x, activation)
    batch.require("pass a tensor of [C]", mean=mean, invstd=invstd)
    batch.per_channel(mean=mean, invstd=invstd)
    return batch.normalise(batch.output(), [mean, invstd], weight, bias)


def batch_norm_backward(
    dy: Tensor,
    x: Tensor,
    weight: Tensor = None,
    mean: Tensor = None,
    invstd: Tensor = None,
    eps: float = 1e-5,
    *,
    out: Tensor = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `x`, `weight` and `bias` in training, given that of the result.

    Without the saved `mean` and `invstd`, they are computed again with `eps`.
    """
    saved = {"mean": mean, "invstd": invstd}
    call = Call("batch_norm_backward", out, dy=dy, x=x, weight=weight, **saved)
    dy, x, weight, mean, invstd = call.tensors
    if x is None:
        raise call.error("argument-type", "'x' is None", "pass the batch")
    batch = _Batch(call, x)
    call.dtype("x", "dy")
    call.require_shape("dy", x.shape)
    if stats := present(mean, invstd):
        batch.require("pass both or neither", mean=mean, invstd=invstd)
    stats_dtype = batch.per_channel(mean=mean, invstd=invstd) if stats else "f32"
    param_dtype = batch.per_channel(weight=weight)
    eps, dx = number(call, "eps", eps, 0), batch.output()
    dweight, dbias = (call.empty((batch.channels,), param_dtype) for _ in range(2))
    spec = BatchNormBackwardSpec(
        batch.dtype,
        channels_last=batch.channels_last,
        stats_dtype=stats_dtype,
        weight=weight is not None,
        param_dtype=param_dtype,
        by_channel=batch.has_cached_channels(),
    )
    inputs = *map(batch.matrix, (dy, x)), *(stats or batch.measure(eps))
    call.run(spec, *inputs, *present(weight), batch.matrix(dx), dweight, dbias)
    return call.finish(dx), call.export(dweight), call.export(dbias)
