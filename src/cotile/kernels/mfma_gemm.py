"""The smallest GEMM on matrix cores: one wave and one atom for each tile of C.

It is meant to be read. `universal_gemm` adds LDS, ragged edges and speed.
"""

from __future__ import annotations

from dataclasses import dataclass

from ..arch import MmaAtom
from ..arch.amd import DEFAULT_ARCH
from ..helpers import (
    TensorView,
    load_fragment,
    make_global_view,
    mfma_atom_for_dtype,
    mfma_k_loop,
    store_fragment,
)
from ..ir import BF16, F16, I32, IRBuilder, KernelDef, PtrType, ScalarType, Value

_LARGEST_EXTENT = (1 << 31) - 1


@dataclass(frozen=True)
class MfmaGemmSpec:
    """C(M, N) = A(M, K) B(K, N), all row-major. The arguments are A, B, C, M, N, K.

    `dtype` is that of A and B; "fp8" and "bf8" are the kinds that the chip has. C is
    f16 or bf16 as they are, and otherwise of the accumulator's type. `kpack` takes the
    chip's deepest atom, not its shallowest. The properties are those on gfx950.
    """

    M: int
    N: int
    K: int
    dtype: str = "f16"
    tile_m: int = 16
    tile_n: int = 16
    kpack: bool = True
    name: str = "mfma_gemm"

    def atom_on(self, arch: str) -> MmaAtom:
        return mfma_atom_for_dtype(
            self.dtype, self.tile_m, self.tile_n, prefer_packed_k=self.kpack, arch=arch
        )

    def out_dtype(self, arch: str = DEFAULT_ARCH) -> ScalarType:
        atom = self.atom_on(arch)
        return atom.dtype_in if atom.dtype_in in (F16, BF16) else atom.dtype_out

    @property
    def atom(self) -> MmaAtom:
        return self.atom_on(DEFAULT_ARCH)

    @property
    def tile_k(self) -> int:
        return self.atom.k

    @property
    def block_size(self) -> int:
        return self.atom.wave_size

    def kernel_name(self) -> str:
        problem, tile = f"{self.M}x{self.N}x{self.K}", f"{self.tile_m}x{self.tile_n}"
        return f"{self.name}_{self.dtype}_{problem}_{tile}" + "_kpack" * self.kpack


def is_valid_spec(spec: MfmaGemmSpec, arch: str = DEFAULT_ARCH) -> tuple[bool, str]:
    """Whether `spec` can be built for `arch`, and if not, why and what to change."""
    for field in "M", "N", "K", "tile_m", "tile_n":
        extent = getattr(spec, field)
        if type(extent) is not int or not 0 <= extent <= _LARGEST_EXTENT:
            return False, f"{field} is {extent!r}: use an integer from 0 to 2^31 - 1"
    if not (isinstance(spec.name, str) and spec.name.isidentifier()):
        return False, f"the name {spec.name!r} is no identifier: use letters, digits, _"
    try:
        atom = spec.atom_on(arch)
    except ValueError as error:
        return False, str(error)
    for axis, step in ("M", atom.m), ("N", atom.n), ("K", atom.k):
        if (extent := getattr(spec, axis)) % step:
            return False, (
                f"{axis} is {extent}, but {atom.name} needs a multiple of {step}: pad "
                f"it to {extent + -extent % step}, or use UniversalGemmSpec"
            )
    return True, "ok"


def mfma_gemm_grid(spec: MfmaGemmSpec) -> tuple[int, int, int]:
    """The blocks along x, y and z. Each is one wave."""
    return spec.N // spec.tile_n, spec.M // spec.tile_m, 1


def _matrix(
    b: IRBuilder, name: str, dtype: ScalarType, rows: int, columns: int
) -> TensorView:
    """A new parameter. The host refuses a tensor that is too small for it."""
    pointer = b.param(name, PtrType(dtype))
    size = b.elements_of(pointer)
    b.require(
        size >= rows * columns,
        f"{name} has ",
        size,
        f" elements, not {rows} by {columns}",
    )
    return make_global_view(pointer, [rows, columns])


def build_mfma_gemm(spec: MfmaGemmSpec, arch: str = DEFAULT_ARCH) -> KernelDef:
    """Raises `ValueError` for a spec that is not valid on `arch`."""
    ok, reason = is_valid_spec(spec, arch)
    if not ok:
        raise ValueError(reason)
    atom = spec.atom_on(arch)
    b = IRBuilder(spec.kernel_name())

    A = _matrix(b, "A", atom.dtype_in, spec.M, spec.K)
    B = _matrix(b, "B", atom.dtype_in, spec.K, spec.N)
    C = _matrix(b, "C", spec.out_dtype(arch), spec.M, spec.N)
    for axis, extent in ("M", spec.M), ("N", spec.N), ("K", spec.K):
        given = b.param(axis, I32)
        b.require(
            b.cmp_eq(given, extent), f"{axis} is ", given, f", not the spec's {extent}"
        )
    b.launch(mfma_gemm_grid(spec), atom.wave_size)

    lane = b.thread_id_x()
    row, column = b.block_id_y() * atom.m, b.block_id_x() * atom.n

    def load_a(b: IRBuilder, kt: Value) -> Value:
        window = A.tile([atom.m, atom.k], [row, kt * atom.k])
        return load_fragment(b, window, atom.a_layout(), lane)

    def load_b(b: IRBuilder, kt: Value) -> Value:
        window = B.tile([atom.k, atom.n], [kt * atom.k, column])
        return load_fragment(b, window, atom.b_layout(), lane)

    acc = mfma_k_loop(b, K=spec.K, atom=atom, load_a=load_a, load_b=load_b)
    window = C.tile([atom.m, atom.n], [row, column])
    store_fragment(b, window, atom.c_layout(), lane, b.cast(acc, C.dtype))
    return b.kernel
