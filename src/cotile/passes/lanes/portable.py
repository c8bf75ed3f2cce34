"""AMD's ops on other targets: those whose meaning is portable, as plain ops."""

from __future__ import annotations

from ...arch import AMD_GPUS
from ...diagnostics import CompileError
from ...ir import I32, I64, PTR, U32, KernelDef, Op, Type, Value, VarType, VectorType
from ...ir.rewrite import Rewriter
from ...ir.types import BUFFER, element_of, size_of
from .rules import follows_wave_size, refusal

_DWORD = 4
# These change no result where every access completes at once.
_HINTS = (
    *("amd.waitcnt", "amd.sched_barrier", "amd.sched_group_barrier"),
    *("amd.iglp_opt", "amd.setprio", "amd.sleep"),
)


def make_portable(kernel: KernelDef) -> KernelDef:
    """`kernel` without `amd.*` ops. Refuses one that needs the chip."""
    if not any(map(_is_amd, kernel.body.walk())):
        return kernel
    return _Porter(kernel).run()


def _is_amd(op: Op) -> bool:
    if op.name in ("intrinsic", "invoke"):
        return op.text("name").removeprefix("llvm.").startswith("amdgcn.")
    return op.name.startswith("amd.")


def _needs_chip(op: Op) -> CompileError:
    name, chips = op.attrs.get("name", op.name), list(AMD_GPUS.values())
    if op.name == "amd.mma":
        name = op.text("op")
        chips = [chip for chip in chips if chip.mma.by_op_id(name)]
    elif op.name == "amd.ds_read_tr":
        chips = [chip for chip in chips if chip.memory.has_ds_read_tr]
    if not chips:
        hint = "`ArchTarget.from_gfx(name).mma` lists a chip's instructions"
        return refusal(f"no target has the instruction '{name}'", op.loc, hint)
    return refusal(
        f"'{name}' is an AMD instruction, which this target lacks",
        op.loc,
        f"compile for {', '.join(chip.name for chip in chips)}; with emulate=True "
        "that runs without a GPU",
    )


class _Porter(Rewriter):
    """A buffer resource becomes its address, and its length in `lengths`."""

    def __init__(self, kernel: KernelDef) -> None:
        super().__init__(kernel, reuse=False)
        self.lengths: dict[Value, Value] = {}

    def rewrite(self, op: Op) -> None:
        if not _is_amd(op):
            types = [v.type for v in (*op.operands, op.result) if v is not None]
            holds_buffer = BUFFER in types or VarType(BUFFER) in types
            (self._move_buffer if holds_buffer else self.clone)(op)
        elif op.name not in _HINTS:
            handler = getattr(self, op.name.replace("amd.", "_op_"), None)
            if handler is None:
                raise _needs_chip(op)
            handler(op)

    def _move_buffer(self, op: Op) -> None:
        """A `var`, `get`, `set` or `select`, once for each half of a resource."""
        b = self.b
        for half, type in ((self.values, PTR), (self.lengths, I64)):
            operands = [half[v] if v in half else self.value(v) for v in op.operands]
            stated = VarType(type) if op.name == "var" else None
            moved = b.emit(op.name, *operands, type=stated).result
            if moved is not None:
                half[op.value] = moved

    def _unsigned(self, old: Value) -> Value:
        return self.b.index(self.b.cast(self.value(old), U32))

    def _op_buffer(self, op: Op) -> None:
        self.values[op.value] = self.b.bitcast(self.value(op.arg("ptr")), PTR)
        self.lengths[op.value] = self._unsigned(op.arg("bytes"))

    def _pieces(self, op: Op, size: int) -> list[tuple[Value, Value]]:
        """For each dword of an access, its address and whether it is in range."""
        b, buffer = self.b, op.arg("buffer")
        offset = self._unsigned(op.arg("voffset"))
        start = b.ptr_add(
            self.value(buffer), offset + self._unsigned(op.arg("soffset"))
        )
        return [
            (
                b.ptr_add(start, at),
                offset + min(at + _DWORD, size) <= self.lengths[buffer],
            )
            for at in range(0, size, _DWORD)
        ]

    def _read(self, op: Op, type: Type) -> Value:
        b, piece = self.b, _piece_of(type)
        words = []
        for address, inside in self._pieces(op, size_of(type)):
            cell = b.var(b.spread(b.blank(piece.elem), piece.count))
            with b.scf_if(inside):
                b.set(cell, b.ptr_load(address, piece))
            words.append(b.get(cell))
        if len(words) == 1:
            return b.bitcast(words[0], type)
        return b.bitcast(b.vec_pack([b.bitcast(w, I32) for w in words], I32), type)

    def _op_buffer_load(self, op: Op) -> None:
        self.values[op.value] = self._read(op, op.value.type)

    def _op_buffer_store(self, op: Op) -> None:
        b, value = self.b, self.value(op.arg("value"))
        piece, pieces = _piece_of(value.type), self._pieces(op, size_of(value.type))
        if len(pieces) > 1:
            value = b.bitcast(value, VectorType(I32, len(pieces)))
        for n, (address, inside) in enumerate(pieces):
            word = b.vec_extract(value, n) if len(pieces) > 1 else value
            with b.scf_if(inside):
                b.ptr_store(address, b.bitcast(word, piece))

    def _op_buffer_load_lds(self, op: Op) -> None:
        self._store_direct(op, self._read(op, _dwords_of(op)))

    def _op_global_load_lds(self, op: Op) -> None:
        source = self.value(op.arg("src"))
        self._store_direct(op, self.b.ptr_load(source, _dwords_of(op)))

    def _store_direct(self, op: Op, data: Value) -> None:
        if not follows_wave_size(self.source):
            raise refusal(
                "where a direct load to shared memory lands depends on the wave size",
                op.loc,
                'state it, as in `b.kernel.attrs["wave_size"] = 64`',
            )
        b, pitch = self.b, _DWORD if op.number("bytes") == _DWORD else 4 * _DWORD
        place = b.smem_ptr_add(self.value(op.arg("lds")), b.lane_id() * pitch)
        b.ptr_store(place, data)

    def _op_barrier(self, op: Op) -> None:
        self.b.sync()


def _dwords_of(op: Op) -> VectorType:
    return VectorType(I32, op.number("bytes") // _DWORD)


def _piece_of(type: Type) -> VectorType:
    """Up to a dword of `type`, in its own elements if those fit."""
    elem = element_of(type) if element_of(type).size <= _DWORD else I32
    return VectorType(elem, min(size_of(type), _DWORD) // elem.size)
