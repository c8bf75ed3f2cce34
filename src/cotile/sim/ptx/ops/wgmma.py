"""`wgmma`. It computes at once, and owns its registers and operands until its wait."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from ...detect import Completion, Kind, Site
from ...gpu.faults import Fault
from ...gpu.memory import CHUNK
from .. import fragments
from ..decoder import Decoder, instruction
from ..faults import malformed
from ..formats import PRED, U32, U64, Array, Type
from ..hazards import Claim
from ..lanes import WARPGROUP, Action, Company, Lanes
from ..layout import RANK_SHIFT, Register
from ..literals import integer
from ..tensormaps import swizzled
from .matrices import accumulation, densifier, product_types, shape

_WHOLE_WARPGROUP = Company(WARPGROUP, all=True)
_M, _K_BYTES, _MOST_N = 64, 32, 256
# The swizzle span for the top two bits of a descriptor.
_SPANS = (CHUNK, 128, 64, 32)

# Gives a matrix whose rows go along K, for a warpgroup and the actor that reads it.
Operand = Callable[[Lanes, Site, int], Array]


@lru_cache(maxsize=1024)
def _chunks(descriptor: int, rows: int, k_bytes: int, k_major: bool) -> Array | str:
    """The shared addresses of a matrix's chunks, or why there are none.

    They come as `rows` by K if it is K-major, and else as K by `rows`.
    """
    start, leading, stride = ((descriptor >> at & 0x3FFF) << 4 for at in (0, 16, 32))
    span = _SPANS[descriptor >> 62]
    if descriptor >> 49 & 7 and span > CHUNK:
        return "a base offset"
    if k_major:
        if CHUNK < span < k_bytes:
            return f"{k_bytes} bytes along K in a swizzle of {span}"
        row, byte = np.arange(rows)[:, None], np.arange(0, k_bytes, CHUNK)
        along_k = byte if span > CHUNK else byte // CHUNK * leading
        return swizzled(start + row // 8 * stride + row % 8 * span + along_k, span)
    k, byte = np.arange(k_bytes // 2)[:, None], np.arange(0, 2 * rows, CHUNK)
    if span == CHUNK:
        leading, stride = stride, leading
    across = byte // span * leading + byte % span
    return swizzled(start + k // 8 * stride + k % 8 * span + across, span)


def _in_shared(
    d: Decoder, operand: str, t: Type, rows: int, k: int, k_major: bool
) -> Operand:
    descriptor_of = d.source(operand, U64)

    def read(lanes: Lanes, site: Site, actor: int) -> Array:
        spaces = lanes.unit.spaces
        descriptor = lanes.uniform(descriptor_of(lanes), "the matrix descriptor")
        chunks = _chunks(descriptor, rows, k * t.size, k_major)
        if isinstance(chunks, str):
            problem = (
                f"gives a descriptor with {chunks}, which the emulator does not know"
            )
            raise Fault("unknown-instruction", problem, lanes.first)
        ends = np.array([chunks.min(), chunks.max()])
        own = ends + (lanes.rank[0] << RANK_SHIFT)
        first = spaces.shared_offsets("shared", lanes.threads[:2], own, CHUNK)[0]
        offsets = chunks.ravel() + (first - ends[0])
        spaces.watch.access_async(site, offsets, CHUNK, actor)
        values = fragments.numbers(spaces.shared.get(offsets, CHUNK), t)
        return values.reshape(rows, k) if k_major else values.reshape(k, rows).T

    return read


def _immediates(
    d: Decoder, texts: list[str], t: Type, a_in_shared: bool
) -> tuple[int, bool, bool]:
    """The sign of the product, and whether A and B are K-major."""
    values = [integer(text) for text in texts]
    signs = 2 if t.format else 0
    transposes = (1 + a_in_shared) if t.size == 2 else 0
    valid = {*values[:signs]} <= {1, -1} and {*values[signs:]} <= {0, 1}
    if len(values) != signs + transposes or not valid:
        raise malformed(
            f"this takes {signs} scales of 1 or -1, and then {transposes} transposes "
            "of 0 or 1"
        )
    transpose_a, transpose_b = [0, 0, *values[signs:]][-2:]
    return (-1) ** values[:signs].count(-1), not transpose_a, not transpose_b


@instruction("wgmma.mma_async")
def _op_wgmma(d: Decoder) -> Action:
    d.needs_capability(90, specific=True)
    d.aligned(_WHOLE_WARPGROUP)
    sparse, (m, n, k), (t, a_type, b_type) = d.take("sp"), shape(d), product_types(d)
    kept, n_step = k // 2 if sparse else k, 8 if t.format or n <= 24 else 16
    if (m, kept * a_type.size) != (_M, _K_BYTES) or n % n_step or not 0 < n <= _MOST_N:
        raise d.unknown()
    accumulator, a, b, *rest = d.operands(6 if sparse else 4, 10)
    rows = d.rows(accumulator, m * n * t.size // WARPGROUP // 4, U32, written=True)
    a_rows = d.rows(a, 4, U32) if a[0] == "{" else None
    densify = (
        densifier(d, a_type, k, rest.pop(0), rest.pop(0), ordered=False)
        if sparse
        else None
    )
    keeps, accumulate = d.source(rest[0], PRED), accumulation(d, t)
    sign, a_major, b_major = _immediates(d, rest[1:], a_type, a_rows is None)
    read_b = _in_shared(d, b, b_type, n, k, b_major)
    if a_rows is None:
        read_a = _in_shared(d, a, a_type, m, kept, a_major)
    else:
        read_a = lambda lanes, *_: fragments.left(lanes.get("u4", a_rows), a_type)  # noqa: E731
    accumulators, operands = (
        [Register("u4", row) for row in ([] if part is None else part.tolist())]
        for part in (rows, a_rows)
    )
    d.owned, site = accumulators + operands, d.site(Kind.READ, "wgmma")

    def multiply(number: int, lanes: Lanes) -> None:
        unit, order, end = lanes.unit, lanes.unit.order, Completion()
        warpgroup, its_site = unit.warpgroups[number], site._replace(team=lanes.threads)
        claim = Claim(warpgroup.committed, f"m{m}n{n}", site.location)
        warpgroup.issue(lanes, claim, accumulators, operands)
        actor = order.start_operation(order.release(lanes.threads))
        stored = read_a(lanes, its_site, actor).reshape(4, 16, kept)
        right = read_b(lanes, its_site, actor)
        order.finish_operation(actor, its_site, end)
        warpgroup.running.append((claim.group, end))
        left = (densify(lanes, stored) if densify else stored).reshape(m, k)
        product = ((left if sign > 0 else -left) @ right.T).reshape(4, 16, n)
        kept_sum = lanes.uniform(keeps(lanes), "scale-d")
        old = lanes.get("u4", rows) if kept_sum else None
        lanes.set("u4", rows, accumulate(product, old))

    def issue(lanes: Lanes) -> None:
        for number, part in lanes.warpgroups:
            multiply(number, part)

    return issue


@instruction("wgmma.fence", "wgmma.commit_group", "wgmma.wait_group")
def _op_bookkeeping(d: Decoder) -> Action:
    d.needs_capability(90, specific=True)
    d.aligned(_WHOLE_WARPGROUP)
    name = d.name
    keep = integer(d.operands(1)[0]) if name == "wgmma.wait_group" else None

    def account(lanes: Lanes) -> None:
        order = lanes.unit.order
        for number, part in lanes.warpgroups:
            warpgroup = lanes.unit.warpgroups[number]
            if name == "wgmma.fence":
                warpgroup.fences += 1
            elif keep is None:
                warpgroup.committed += 1
            elif clocks := warpgroup.retire(keep):
                order.acquire(part.threads, order.join(clocks))

    return account
