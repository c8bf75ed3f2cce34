"""From a spec and a chip to every choice that the kernel needs, or to a reason."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

from ...arch import ArchTarget, MmaAtom, mma_atom, occupancy
from ...arch.amd import DEFAULT_ARCH, MAX_THREADS
from ...arch.banks import WIDEST_ACCESS
from ...helpers import (
    AsyncTileLoader,
    CShuffleEpilogue,
    FmaAtom,
    FragmentReader,
    LdsLayout,
    ThreadMap,
    WarpGrid,
)
from ...ir import BF16, F16, F32, I32, ScalarType
from ...ir.types import scalar_type
from .fields import check_fields
from .spec import TileSpec, UniversalGemmSpec

# What a lane needs for addresses and counters, beside its operands and sums.
_SPARE_REGISTERS = 24


@dataclass(frozen=True)
class Operand:
    """The way of A or B to the atoms. K is `axis` of its matrix."""

    axis: int
    threads: ThreadMap
    layout: LdsLayout
    reader: FragmentReader
    is_direct: bool = False


@dataclass(frozen=True)
class Plan:
    gpu: ArchTarget
    grid: WarpGrid
    tile_k: int
    a: Operand
    b: Operand
    dtype_c: ScalarType
    buffers: int
    lds_bytes: int


def is_valid_spec(
    spec: UniversalGemmSpec, arch: str = DEFAULT_ARCH
) -> tuple[bool, str]:
    """Whether `spec` can be built for `arch`, and if not, why and what to change."""
    try:
        make_plan(spec, arch)
    except ValueError as error:
        return False, str(error)
    return True, "ok"


def make_plan(spec: UniversalGemmSpec, arch: str) -> Plan:
    """Raises `ValueError`, naming the values and a fix."""
    gpu = ArchTarget.from_gfx(arch)
    check_fields(spec)
    tile = spec.tile or _default_tile(spec, gpu)
    atom = _atom(spec, tile, gpu)
    grid = WarpGrid(atom, tile.tile_m, tile.tile_n, tile.warp_m, tile.warp_n)
    if grid.threads > MAX_THREADS:
        raise ValueError(
            f"{tile.warp_m}x{tile.warp_n} waves are {grid.threads} threads, and a "
            f"block has at most {MAX_THREADS}: lower warp_m or warp_n"
        )
    a, b = (_operand(spec, gpu, grid, tile.tile_k, name) for name in ("a", "b"))
    buffers, lds_bytes = _lds(spec, gpu, grid, a.layout.size + b.layout.size)
    a, b = (_loaded_directly(spec, gpu, buffers, side) for side in (a, b))
    plan = Plan(gpu, grid, tile.tile_k, a, b, _output(spec, atom), buffers, lds_bytes)
    _check_registers(plan)
    return plan


def _default_tile(spec: UniversalGemmSpec, gpu: ArchTarget) -> TileSpec:
    """Two blocks of two buffers each fit the LDS."""
    name = spec.data.dtype_a
    size = 1 if name in ("fp8", "bf8") else scalar_type(name).size
    if not gpu.mma.select(name):
        return TileSpec(64, 64, 32 // size)
    if gpu.family == "rdna":
        return TileSpec(128, 128, 64 // size, 2, 4)
    return TileSpec(128, 128, (128 if gpu.generation >= 4 else 64) // size)


def _atom(
    spec: UniversalGemmSpec, tile: TileSpec, gpu: ArchTarget
) -> MmaAtom | FmaAtom:
    """The deepest that divides the tile. It takes B first, as `WarpGrid` explains."""
    a, b = spec.data.dtype_a, spec.data.dtype_b or spec.data.dtype_a
    m, n, k = tile.warp_tile_m, tile.warp_tile_n, tile.warp_tile_k
    if a == b and a not in ("fp8", "bf8") and not (m or n or k or gpu.mma.select(a)):
        return FmaAtom(scalar_type(a), gpu.wave_size)
    m, n = m or n or 16, n or m or 16
    depths = sorted(op.k for op in gpu.mma.select(b, a, m=m, n=n))
    fitting = [depth for depth in depths if tile.tile_k % depth == 0] or depths[:1]
    return mma_atom(b, m, n, k or max(fitting, default=None), gpu, b_dtype=a)


def _operand(
    spec: UniversalGemmSpec,
    gpu: ArchTarget,
    grid: WarpGrid,
    tile_k: int,
    name: Literal["a", "b"],
) -> Operand:
    atom = grid.atom
    dtype = atom.dtype_in
    if name == "a" and isinstance(atom, MmaAtom):
        dtype = atom.op.b_dtype
    extent = grid.tile_m if name == "a" else grid.tile_n
    k_is_rows = name == "b" and spec.data.layout == "RRR"
    reads_turn = k_is_rows and gpu.memory.has_ds_read_tr and dtype.bits == 16
    reader = FragmentReader(grid, name, dtype, tile_k, reads_turn)
    shape = (tile_k, extent) if k_is_rows else (extent, tile_k)
    threads = ThreadMap(
        dtype, *shape, grid.threads, transposed=k_is_rows and not reads_turn
    )
    # Idle threads take a branch, past which LLVM sinks FMA and all of its operands.
    while isinstance(atom, FmaAtom) and threads.is_uneven and threads.width > I32.size:
        threads = replace(threads, width=threads.width // 2)
    plain = LdsLayout(dtype, *threads.in_lds(*shape))
    choose = plain.padded if spec.trait.lds_layout == "padded" else plain.xor_swizzled
    layout = choose(gpu, [reader.access(), threads.access(gpu.wave_size)])
    return Operand(int(not k_is_rows), threads, layout, reader)


def _prefers_direct(spec: UniversalGemmSpec, gpu: ArchTarget) -> bool:
    """Narrow direct loads take four times the instructions, so are not a default."""
    asked = spec.trait.direct_to_lds
    return WIDEST_ACCESS in gpu.memory.direct_to_lds_bytes if asked is None else asked


def _loaded_directly(
    spec: UniversalGemmSpec, gpu: ArchTarget, buffers: int, side: Operand
) -> Operand:
    if not _prefers_direct(spec, gpu):
        return side
    width = max(gpu.memory.direct_to_lds_bytes, default=0)
    if not width:
        reason: str | None = f"{gpu} has no direct loads to LDS"
    elif buffers == 1:
        reason = "direct loads need 2 buffers in LDS, and this tile has 1"
    else:
        threads = replace(side.threads, width=width)
        if (reason := AsyncTileLoader.why_not(threads, side.layout)) is None:
            return replace(side, threads=threads, is_direct=True)
    if spec.trait.direct_to_lds:
        raise ValueError(f"{reason}: leave direct_to_lds out")
    return side


def _output(spec: UniversalGemmSpec, atom: MmaAtom | FmaAtom) -> ScalarType:
    asked, is_split = spec.data.dtype_c, spec.trait.split_k > 1
    if asked is None:
        keeps_type = atom.dtype_in in (F16, BF16) and not is_split
        return atom.dtype_in if keeps_type else atom.dtype_out
    dtype = scalar_type(asked)
    if is_split and dtype is not atom.dtype_out:
        raise ValueError(
            f"split_k={spec.trait.split_k} adds partial sums to C, and each would be "
            f"rounded to {dtype}: use dtype_c='{atom.dtype_out}', or split_k=1"
        )
    if dtype is I32 and atom.dtype_out is F32:
        raise ValueError("dtype_c is 'i32', but the sums are f32: use a float type")
    return dtype


def _default_buffers(
    spec: UniversalGemmSpec, gpu: ArchTarget, grid: WarpGrid, tiles: int
) -> int:
    """Two, unless the second would leave a wave with no other to hide its waits."""
    if not gpu.fits_lds(2 * tiles):
        return 1
    one, two = (
        occupancy(gpu, threads=grid.threads, vgprs=0, lds_bytes=size).waves_per_simd
        for size in (tiles, 2 * tiles)
    )
    return 1 if two < min(one, 2) and not _prefers_direct(spec, gpu) else 2


def _lds(
    spec: UniversalGemmSpec, gpu: ArchTarget, grid: WarpGrid, tiles: int
) -> tuple[int, int]:
    """The buffers, and the bytes that they or the epilogue take."""
    buffers = spec.trait.lds_buffers or (_default_buffers(spec, gpu, grid, tiles))
    size, user = buffers * tiles, f"the tiles of A and B (lds_buffers={buffers})"
    fix = "use lds_buffers=1" if gpu.fits_lds(tiles) else "use a smaller tile"
    band = CShuffleEpilogue(grid).least_lds_bytes
    if spec.trait.epilogue == "cshuffle" and band > size:
        size, user, fix = band, f"{grid.band_m} rows of C", "use epilogue='direct'"
    if not gpu.fits_lds(size):
        raise ValueError(
            f"{user} take {size} bytes of LDS, and {gpu} has "
            f"{gpu.lds_capacity_bytes}: {fix}"
        )
    return buffers, size


def _check_registers(plan: Plan) -> None:
    """Refuse what is sure to spill. `report` has the last word on the rest."""
    gpu, grid, limits = plan.gpu, plan.grid, plan.gpu.limits
    waves_per_simd = -(-grid.warp_m * grid.warp_n // limits.simds)
    budget = min(gpu.registers, limits.vgpr_file // waves_per_simd)
    sums = grid.tile_m * grid.tile_n // grid.threads
    loaded = (plan.a.layout.size + plan.b.layout.size) // I32.size // grid.threads
    if sums + loaded + _SPARE_REGISTERS > budget:
        raise ValueError(
            f"each of {grid.threads} threads would hold {sums} sums and {loaded} words "
            f"of A and B, too many for its {budget} registers on {gpu}: use a smaller "
            "tile, or more waves"
        )
