"""A lane kernel for an NVIDIA GPU."""

from __future__ import annotations

from ...arch.nvidia import WARP, NvidiaTarget
from ...ir import I32, I64, U32, KernelDef, Op, Value, remove_dead
from ...ir.ops.low import ACQUIRING, RELEASING
from ...passes.lanes.converge import converge, uses_waves
from ...passes.lanes.host import Host
from ...passes.lanes.portable import make_portable
from ...passes.lanes.rules import check_wave_size
from ..gpu.lanes import DeviceWriter, emit_launch
from ..gpu.split import Lowered
from .ptx import ptx, ptx_value

# More shared memory than this must be asked for at each launch.
_STATIC_SHARED_BYTES = 48 << 10
_MOST_THREADS_ALONG_Z = 64
_SPECIALS = {
    "thread_id": "tid",
    "block_id": "ctaid",
    "block_dim": "ntid",
    "grid_dim": "nctaid",
}


def lower_lanes(kernel: KernelDef, gpu: NvidiaTarget) -> Lowered:
    host = Host(kernel)
    body = remove_dead(make_portable(host.lanes))
    check_wave_size(host.lanes, gpu.name, WARP)
    if uses_waves(body):
        # The lanes of a warp that has diverged need not meet again by themselves.
        body = converge(body)
    writer = _Writer(body, host.stated_block, gpu.name, gpu.shared_bytes)
    device, dynamic = writer.run(), writer.shared_bytes
    if 0 < dynamic <= _STATIC_SHARED_BYTES:
        device.attrs["lds_bytes"], dynamic = dynamic, 0
    host.b.require(
        host.block[2] <= _MOST_THREADS_ALONG_Z,
        *("the block has ", host.block[2], " threads along z"),
        f", and may have {_MOST_THREADS_ALONG_Z} on {gpu.name}",
        code="block-size",
        hint="put more of them along x or y",
    )
    return Lowered(emit_launch(host, dynamic), (device,))


class _Writer(DeviceWriter):
    def rewrite(self, op: Op) -> None:
        handler = getattr(self, f"_op_{op.name}", None)
        if op.name in _SPECIALS and not (op.name == "block_dim" and self.block):
            name = f"{_SPECIALS[op.name]}.{'xyz'[op.number('axis')]}"
            self.values[op.value] = self._special(name)
        elif handler is None:
            super().rewrite(op)
        elif (result := handler(op)) is not None:
            self.values[op.value] = result

    def _special(self, name: str) -> Value:
        return self.b.intrinsic(f"nvvm.read.ptx.sreg.{name}", [], I32)

    def _op_lane_id(self, op: Op) -> Value:
        return self._special("laneid")

    def _op_wave_size(self, op: Op) -> Value:
        return self.b.const(WARP, I32)

    def _op_wave_shuffle(self, op: Op) -> Value:
        value, lane = self.mapped(op.operands)
        text = f"shfl.sync.{'bfly' if op.attrs['xor'] else 'idx'}.b32"
        return ptx_value(self.b, I32, f"{text} $r, $0, $1, 31, -1;", value, lane)

    def _op_wave_ballot(self, op: Op) -> Value:
        text, cond = "vote.sync.ballot.b32 $r, $0, -1;", self.value(op.arg("cond"))
        return self.b.cast(ptx_value(self.b, U32, text, cond), I64)

    def _op_barrier(self, op: Op) -> None:
        whole = op.text("scope") == "block"
        ptx(self.b, "barrier.sync 0;" if whole else "bar.warp.sync -1;")

    def _op_fence(self, op: Op) -> None:
        self._fence(wide=op.text("scope") in ("cluster", "grid"))

    def _fence(self, *, wide: bool, order: str = "acq_rel") -> None:
        ptx(self.b, f"fence.{order}.{'gpu' if wide else 'cta'};")

    def _op_ptr_atomic(self, op: Op) -> None:
        """The instruction itself is relaxed."""
        ordering, wide = op.text("ordering"), op.text("scope") != "block"
        if ordering in RELEASING:
            self._fence(wide=wide, order="sc" if ordering == "seq_cst" else "acq_rel")
        self.clone(op)
        if ordering in ACQUIRING:
            self._fence(wide=wide)

    def _op_prefetch(self, op: Op) -> None:
        """It changes no result."""
