"""The NVIDIA instructions behind the operations that every GPU has."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import reduce
from operator import mul

from ...arch.nvidia import NvidiaTarget
from ...ir import I1, I32, U16, U32, U64, IRBuilder, PtrType, Value, as_int
from ..gpu.fragments import Fragment
from ..gpu.machine import Machine
from ..gpu.plan import Plan
from ..gpu.teams import Team
from ..gpu.views import View
from ..numerics.atomics import WORDS
from .matrices import store_fragment
from .ptx import pack, ptx, ptx_value
from .tiling import LANES

# Barrier 0 is the whole block's.
_VOTING_BARRIER = 1
_NAMED_BARRIERS = range(_VOTING_BARRIER + 1, 16)


class NvidiaMachine(Machine):
    """`copying` is set whenever a `cp.async` is started."""

    starts_copies = True

    def __init__(self, b: IRBuilder, plan: Plan, gpu: NvidiaTarget) -> None:
        self.gpu = gpu
        self.copying = False
        self._named: dict[tuple[int, ...], int] = {}
        self._mbarriers: list[tuple[int, int]] = []
        super().__init__(b, plan)

    def special(self, name: str) -> Value:
        return self.b.intrinsic(f"nvvm.read.ptx.sreg.{name}", [], U32)

    def thread_number(self) -> Value:
        return self.special("tid.x")

    def warp_number(self) -> Value:
        warp, threads = self.special("tid.x") >> 5, self.plan.block.threads
        if threads % LANES or not self.gpu.is_hopper:
            return warp
        return ptx_value(self.b, U32, "shfl.sync.idx.b32 $r, $0, 0, 31, -1;", warp)

    def block_number(self, axis: int) -> Value:
        return self.special(f"ctaid.{'xyz'[axis]}")

    def exchange(self, value: Value, lanes: int) -> Value:
        b, elem = self.b, value.elem
        bits = b.bitcast(value, WORDS[elem.size])
        text = f"shfl.sync.bfly.b32 $r, $0, {lanes}, 31, -1;"
        moved = b.cast(ptx_value(b, U32, text, self.u32(bits)), bits.elem)
        if elem.size == 8:
            moved |= b.cast(ptx_value(b, U32, text, self.u32(bits >> 32)), U64) << 32
        return b.bitcast(moved, elem)

    def start_copy(self, dst: Value, src: Value, size: int, valid: Value) -> None:
        self.copying = True
        text = (
            f"cp.async.{'cg' if size == 16 else 'ca'}.shared.global [$0], [$1], {size}"
        )
        if as_int(valid) == size:
            ptx(self.b, f"{text};", dst, src)
        else:
            ptx(self.b, f"{text}, $2;", dst, src, self.u32(valid))

    def store_some(
        self, ptr: Value, values: Sequence[Value], room: Value, used: int
    ) -> None:
        b, size = self.b, values[0].elem.size
        assert isinstance(ptr.type, PtrType)
        word = pack(b, values)
        if self.bounds.at_most(used + len(values), room):
            b.ptr_store(ptr, word)
            return
        space = ".shared" if ptr.type.space == "shared" else ".global"
        lines = [
            f"setp.ge.s32 p, $2, {used + len(values)};",
            f"@p st{space}.b{8 * word.elem.size} [$0], $1;",
        ]
        if len(values) > 1:
            # A store takes the low bits of a wider register.
            lines += [
                f"setp.eq.s32 p, $2, {used + 1};",
                f"@p st{space}.b{8 * size} [$0], $1;",
            ]
        wide = b.cast(word, U16) if word.elem.size == 1 else word
        limited = b.cast(self.views.least(room, 1 << 30), I32)
        ptx(b, f"{{ .reg .pred p; {' '.join(lines)} }}", ptr, wide, limited)

    def store_matrices(self, fragment: Fragment, dst: View) -> bool:
        return self.gpu.is_hopper and store_fragment(self, fragment, dst)

    def mbarriers(self, key: Hashable, counts: Sequence[int]) -> int:
        """The offset of consecutive mbarriers, which the prologue initialises."""
        offset, new = self.control_offset(key, len(counts))
        if new:
            self._mbarriers += [
                (offset + 8 * n, count) for n, count in enumerate(counts)
            ]
        return offset

    def _waiting(self) -> str:
        return "mbarrier.try_wait" if self.gpu.is_hopper else "mbarrier.test_wait"

    def wait_parity(self, mbarrier: Value, parity: Value, order: str = "") -> None:
        test = f"{self._waiting()}.parity{order}.shared.b64 p, [$0], $1;"
        text = f"{{ .reg .pred p; AGAIN: {test} @!p bra AGAIN; }}"
        ptx(self.b, text, mbarrier, self.u32(parity))

    def test_parity(self, mbarrier: Value, parity: Value, order: str = "") -> Value:
        text = f"mbarrier.test_wait.parity{order}.shared.b64 $r, [$0], $1;"
        return ptx_value(self.b, I1, text, mbarrier, self.u32(parity))

    def _meet(self, team: Team) -> None:
        b, groups = self.b, team.groups
        if groups == self.plan.block.everyone.groups and len(groups[0]) > LANES:
            ptx(b, "bar.sync 0;")
        elif team.lies_within(LANES):
            lanes = [
                mask >> g[0] // LANES * LANES
                for mask, g in zip(team.masks, groups, strict=True)
            ]
            low, high = (
                self.u32(
                    team.emit_each(b, self.thread, [n >> shift & 0xFFFF for n in lanes])
                )
                for shift in (0, 16)
            )
            ptx(b, "bar.warp.sync $0;", low | high << 16)
        elif (names := self._name(team)) is not None:
            name = self.u32(team.emit_each(b, self.thread, names))
            ptx(b, f"bar.sync $0, {team.size};", name)
        else:
            offset = self.mbarriers(("team", team), [len(group) for group in groups])
            arrive = "mbarrier.arrive.shared.b64 phase, [$0];"
            wait = f"AGAIN: {self._waiting()}.shared.b64 p, [$0], phase; @!p bra AGAIN;"
            text = f"{{ .reg .pred p; .reg .b64 phase; {arrive} {wait} }}"
            ptx(b, text, self.word(offset, self.group_number(team)))

    def all_agree(self, agrees: bool) -> Value:
        text = f"barrier.red.and.pred $r, {_VOTING_BARRIER}, $0;"
        return ptx_value(self.b, I1, text, self.b.const(agrees, I1))

    def meet_blocks(self) -> None:
        b = self.b
        blocks = reduce(mul, (self.special(f"nctaid.{axis}") for axis in "xyz"))
        counter = b.compute("gpu.counter")
        text = "fence.acq_rel.gpu; atom.add.release.gpu.u32 $r, [$0], 1;"
        arrived = ptx_value(b, U32, text, counter)
        goal = (arrived // blocks + 1) * blocks
        with b.loop():
            seen = ptx_value(b, U32, "ld.acquire.gpu.u32 $r, [$0];", counter)
            with b.scf_if(seen >= goal):
                b.break_loop()

    def _name(self, team: Team) -> list[int] | None:
        """A named barrier for each group, if they are whole warps and one is left."""
        if not team.is_made_of(LANES) or any(len(g) != team.size for g in team.groups):
            return None
        fresh = [group for group in team.groups if group not in self._named]
        free = _NAMED_BARRIERS[len(self._named) :]
        if len(fresh) > len(free):
            return None
        self._named.update(zip(fresh, free, strict=False))
        return [self._named[group] for group in team.groups]

    def meet_cluster(self, b: IRBuilder | None = None) -> None:
        ptx(b or self.b, "barrier.cluster.arrive; barrier.cluster.wait;")

    def emit_prologue(self) -> None:
        """No thread, here or in the cluster, touches an mbarrier before it is ready."""
        top, clustered = self.top, self.plan.launch.number("cluster") > 1
        if not self._mbarriers and not self.zeroed_words:
            return
        with top.scf_if(top.arith("lt", self.thread, 1)):
            inits = (
                f"mbarrier.init.shared.b64 [$0+{at}], {n};" for at, n in self._mbarriers
            )
            zeros = (f"st.shared.b32 [$0+{at}], 0;" for at in self.zeroed_words)
            ptx(top, "\n\t".join([*inits, *zeros]), self.shared)
            if clustered:
                ptx(top, "fence.mbarrier_init.release.cluster;")
            if self.gpu.is_hopper:
                ptx(top, "fence.proxy.async.shared::cta;")
        if clustered:
            self.meet_cluster(top)
        else:
            ptx(top, "bar.sync 0;")
