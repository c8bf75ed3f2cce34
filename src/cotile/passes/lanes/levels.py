"""Lane ops in a tile kernel, where a wave is a group: 32 threads on every target."""

from __future__ import annotations

import math

from ...analysis.nesting import THREADS_IN
from ...analysis.variation import Variation
from ...diagnostics import CompileError
from ...ir import I32, I64, KernelDef, Op, Value, as_int, remove_dead
from ...ir.lanes import WAVE_OPS, is_lane_op
from ...ir.rewrite import Rewriter
from .exchange import Exchange
from .rules import check_shuffles, refusal, wave_size_of
from .scalarise import scalarise

_LANES = THREADS_IN["group"]
_LEVEL_OF = {
    "thread_id": "thread",
    "block_dim": "thread",
    "block_id": "block",
    "grid_dim": "block",
}


def resolve_lane_ops(kernel: KernelDef) -> KernelDef:
    """A kernel that has levels, with their indices and tile ops for its lane ops."""
    if not any(map(is_lane_op, kernel.body.walk())):
        return kernel
    if wave_size_of(kernel) != _LANES:
        message = f"in a kernel with `parallel`, a wave is a group of {_LANES} threads"
        raise refusal(message, kernel.loc, "leave `wave_size` out")
    kernel = remove_dead(scalarise(kernel))
    check_shuffles(kernel, _LANES)
    return remove_dead(_Resolver(kernel).run())


def _unclear(op: Op, reason: str) -> CompileError:
    return refusal(
        f"'{op.name}' has no clear meaning here: {reason}",
        op.loc,
        "use the levels' indices and tile ops, or write the kernel with no `parallel`",
    )


class _Resolver(Rewriter):
    """`levels` are those around the op that is being rewritten."""

    def __init__(self, kernel: KernelDef) -> None:
        super().__init__(kernel)
        self.levels: list[Op] = []
        self.variations: dict[Op, Variation] = {}

    def rewrite(self, op: Op) -> None:
        if op.name == "parallel":
            self.levels.append(op)
            self.clone(op)
            self.levels.pop()
        elif op.name in _LEVEL_OF:
            self.values[op.value] = self.b.cast(self._along_level(op), I32)
        elif op.name == "wave_size":
            self.values[op.value] = self.b.const(_LANES, I32)
        elif op.name == "lane_id":
            self.values[op.value] = self.b.cast(self._number(op) % _LANES, I32)
        elif op.name in WAVE_OPS:
            self.values[op.value] = self._exchange(op)
        elif is_lane_op(op):
            raise _unclear(op, "it belongs in a kernel that is written for one lane")
        else:
            self.clone(op)

    def _along_level(self, op: Op) -> Value:
        name, is_index = _LEVEL_OF[op.name], op.name.endswith("_id")
        level = self.levels[name == "thread" :][:1]
        if not level or level[0].text("level") != name:
            place = "a thread level right below the block" if name == "thread" else ""
            raise _unclear(op, f"it is not inside {place or 'a block level'}")
        indices, extents = level[0].body.args, level[0].args("extents")
        if len(indices) != 1:
            raise _unclear(op, f"the {name} level has {len(indices)} axes")
        if op.number("axis"):
            return self.b.const(0 if is_index else 1, I64)
        return self.value((indices if is_index else extents)[0])

    def _number(self, op: Op, depth: int = -1) -> Value:
        """The row-major number of this instance of a level around `op`."""
        if not self.levels or self.levels[-1].text("level") != "thread":
            raise _unclear(op, "it is not inside a thread level")
        level, number = self.levels[depth], self.b.index(0)
        for index, extent in zip(level.body.args, level.args("extents"), strict=True):
            number = number * self.value(extent) + self.value(index)
        return number

    def _exchange(self, op: Op) -> Value:
        b, number = self.b, self._number(op)
        counts = [self._instances(op, level) for level in self.levels[1:]]
        self._check_together(op)
        threads, wave = counts[-1], b.index(0)
        counts[-1] = -(-threads // _LANES)
        for depth, count in enumerate(counts[:-1], 1):
            wave = wave * count + self._number(op, depth)
        wave = wave * counts[-1] + number // _LANES
        rows = b.alloc(I32, [math.prod(counts), _LANES], "shared", "wave")
        present = b.min(threads - number // _LANES * _LANES, _LANES)
        present = present if threads % _LANES else b.index(_LANES)
        exchange = Exchange(b, rows, wave, number % _LANES, present, "group")
        return exchange.emit(op, self.mapped(op.operands))

    def _instances(self, op: Op, level: Op) -> int:
        extents = [as_int(extent) for extent in level.args("extents")]
        if None in extents:
            raise _unclear(op, "a level around it has no constant size")
        return max(math.prod(extent or 0 for extent in extents), 1)

    def _check_together(self, op: Op) -> None:
        launch, threads = self.levels[0], self.levels[-1]
        if launch not in self.variations:
            self.variations[launch] = Variation(launch)
        variation = self.variations[launch]
        place = variation.nesting.places[op]
        parting = [variation.divergence(control) for control in place.controls]
        if place.apply or any(axes & set(threads.body.args) for axes in parting):
            raise _unclear(op, "the threads of a group may not reach it together")
        if any(inner.name in ("exit", "return") for inner in threads.walk()):
            raise _unclear(op, "some threads of its level may end early")
