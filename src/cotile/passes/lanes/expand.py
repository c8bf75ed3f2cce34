"""A lane kernel as tile IR, for the CPU and the simulator."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ...ir import I32, IRBuilder, KernelDef, Op, Value, as_int, remove_dead
from ...ir.lanes import IDS, WAVE_OPS
from ...ir.rewrite import Rewriter
from .converge import converge, may_diverge_at_barrier, uses_waves
from .exchange import Exchange
from .host import Host
from .memory import Memory
from .portable import make_portable
from .rules import check_shuffles, refusal, wave_size_of
from .scalarise import scalarise

# The level whose instances have barriers of their own, and room for a wave.
_WAVE_LEVELS = {32: "group", 64: "group4"}
_ROW_MAJOR = (2, 1, 0)
_NATIVE = frozenset(("asm", "invoke", "symbol", "stack", "data"))


def expand_lanes(kernel: KernelDef, *, simulated: bool = False) -> KernelDef:
    """Host code that launches a level of threads, each of which runs `kernel`.

    A barrier that splits a wave fails the launch in a kernel with wave ops, and in any
    that is `simulated`.
    """
    host, lanes = Host(kernel), wave_size_of(kernel)
    check_shuffles(host.lanes, lanes)
    body = remove_dead(scalarise(make_portable(host.lanes)))
    # Blocks that are neighbours along x share cache lines; findings name x first.
    order = (0, 1, 2) if simulated else _ROW_MAJOR
    if not uses_waves(body) and not (simulated and may_diverge_at_barrier(body)):
        return _Threads(host, body, lanes, order).run()
    if not host.stated_block or as_int(_threads(host) % lanes):
        body = _end_spare_lanes(body)
    return _Waves(host, converge(body, checked=True), lanes, order).run()


def _threads(host: Host) -> Value:
    return host.block[0] * host.block[1] * host.block[2]


def _end_spare_lanes(kernel: KernelDef) -> KernelDef:
    """Those that fill up the last wave lie beyond the block's last plane."""
    copy = Rewriter(kernel, reuse=False)
    with copy.b.scf_if(copy.b.thread_id_z() >= copy.b.block_dim_z()):
        copy.b.ret()
    return copy.run()


@contextmanager
def _level(
    b: IRBuilder, level: str, extents: Sequence[Value], order: Sequence[int]
) -> Iterator[list[Value]]:
    """A level over x, y and z, whose axes have that `order`. It enters as x, y, z."""
    axes = [axis for axis in order if not axis or as_int(extents[axis]) != 1]
    with b.parallel(level, *(extents[axis] for axis in axes)) as indices:
        found = dict(zip(axes, indices, strict=True))
        for axis, index in found.items():
            index.name = "xyz"[axis]
        yield [found.get(axis, b.index(0)) for axis in range(3)]


class _Threads(Memory):
    """`ids` has the value of each op that asks for one, by its axis.

    `order` is that of the block level's axes.
    """

    def __init__(
        self, host: Host, kernel: KernelDef, lanes: int, order: Sequence[int]
    ) -> None:
        super().__init__(host, kernel)
        self.host, self.lanes, self.order = host, lanes, order
        self.ids = {"block_dim": host.block, "grid_dim": host.grid}
        self.ids["wave_size"] = [self.b.index(lanes)]

    def run(self) -> KernelDef:
        self.b.loc = self.source.loc
        with _level(self.b, "block", self.host.grid, self.order) as self.ids[
            "block_id"
        ]:
            self.provide_roots()
            self.b.loc = self.source.loc
            self._run_threads()
        return remove_dead(self.b.kernel)

    def _run_threads(self) -> None:
        width, height, _ = self.host.block
        with _level(self.b, "thread", self.host.block, _ROW_MAJOR) as self.ids[
            "thread_id"
        ]:
            x, y, z = self.ids["thread_id"]
            self.ids["lane_id"] = [(x + width * (y + height * z)) % self.lanes]
            super().run()

    def rewrite(self, op: Op) -> None:
        is_vendors = op.name == "intrinsic" and op.text("name").startswith("nvvm.")
        if op.name in _NATIVE or is_vendors:
            message = f"this target cannot run '{op.name}' in a lane kernel"
            raise refusal(message, op.loc, "compile for a GPU, with emulate=True")
        if op.name in IDS:
            axis = op.number("axis") if op.attrs else 0
            self.values[op.value] = self.b.cast(self.ids[op.name][axis], I32)
        elif op.name == "return":
            self.b.exit()
        else:
            super().rewrite(op)


class _Waves(_Threads):
    """For a kernel that `converge` has rewritten."""

    def _run_threads(self) -> None:
        b, lanes, (width, height, _) = self.b, self.lanes, self.host.block
        waves, level = b.cdiv(_threads(self.host), lanes), _WAVE_LEVELS[lanes]
        most = as_int(waves) or -(-self.source.max_workgroup_size // lanes)
        b.kernel.attrs["wave_size"] = lanes
        rows = b.alloc(I32, [most, lanes], "shared", "wave")
        with (
            b.parallel(level, waves) as (wave,),
            b.parallel("thread", lanes) as (lane,),
        ):
            wave.name, lane.name = "wave", "lane"
            self.exchange = Exchange(b, rows, wave, lane, b.index(lanes), level)
            number = wave * lanes + lane
            row = number // width
            self.ids["thread_id"] = [number % width, row % height, row // height]
            if self.host.stated_block and self.host.stated_block[1:] == (1, 1):
                self.ids["thread_id"][0] = number
            self.ids["lane_id"] = [lane]
            Memory.run(self)

    def rewrite(self, op: Op) -> None:
        if op.name in WAVE_OPS:
            self.values[op.value] = self.exchange.emit(op, self.mapped(op.operands))
        elif op.name == "barrier" and op.text("scope") == "group":
            self.b.barrier(self.exchange.scope)
        else:
            super().rewrite(op)
