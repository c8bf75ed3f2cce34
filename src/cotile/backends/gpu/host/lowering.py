"""Replaces `gpu.launch` by calls of the library, which leaves a kernel for the CPU.

The library keeps a copy of each buffer on the host, on the device or on both. Host code
asks for its copy before it touches one, and a launch for the device's. The new kernel
takes the library's session as its last parameter.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ....analysis.roots import roots_of, roots_read, roots_written
from ....ir import I1, PTR, U8, Const, KernelDef, Op, TensorType, Value
from ....ir.builder import Index
from ....ir.rewrite import Rewriter
from ...cpu import ops as _ops  # noqa: F401  (registers the declarations)
from ..refusal import refusal
from .tables import BUFFER_FACTS, PROGRAM, VALUES, WORD, Table


def tensor_of(argument: Value) -> Value | None:
    """The buffer behind an argument of a launch, unless that is a scalar."""
    if argument.op is not None and argument.op.name == "gpu.tensor_map":
        return argument.op.arg("src")
    return argument if isinstance(argument.type, TensorType) else None


def _returned_tensor(op: Op) -> Value | None:
    value = op.optional("value") if op.name == "return" else None
    return value if value is not None and isinstance(value.type, TensorType) else None


def _zeroed(op: Op) -> Value | None:
    """The tensor, if `op` sets all its bits to zero."""
    value = op.arg("value") if op.name == "fill" else None
    if isinstance(value, Const) and repr(value.value) in ("0", "0.0", "False"):
        return op.arg("dst")
    return None


class HostLowering(Rewriter):
    """`describe` gives the `LAUNCH` table of an op, given each buffer's number."""

    def __init__(
        self, host: KernelDef, describe: Callable[[Op, dict[Value, int]], bytes]
    ) -> None:
        super().__init__(host)
        self.describe = describe
        self.session = self.b.param("session", PTR)
        launches = [op for op in host.body.walk() if op.name == "gpu.launch"]
        tensors = [p.value for p in host.params if isinstance(p.type, TensorType)]
        for launch in launches:
            passed = map(tensor_of, launch.args("args"))
            tensors += [tensor for tensor in passed if tensor is not None]
        self.numbers = {root: n for n, root in enumerate(dict.fromkeys(tensors))}
        self.written = {
            tensor_of(launch.args("args")[position])
            for launch in launches
            for position in launch.numbers("written")
        }
        self.on_host: set[Value] = set()
        self.returned: set[Value] = set()
        self._is_plain = False

    def program(self, functions: int, first_site: int) -> bytes:
        """The `PROGRAM` table, once the kernel has been rewritten."""
        table = Table(PROGRAM)
        positions = {param.value: n for n, param in enumerate(self.source.params)}
        facts = [
            BUFFER_FACTS.pack(
                position=positions.get(root, -1),
                name_at=table.add_text(root.name),
                size=root.elem.size,
                rank=root.tensor.rank,
                written=root in self.written,
                on_host=root in self.on_host,
                returned=root in self.returned,
            )
            for root in self.numbers
        ]
        return table.finish(
            params=len(positions),
            buffers=len(facts),
            buffers_at=table.add(b"".join(facts)),
            functions=functions,
            first_site=first_site,
        )

    @property
    def written_params(self) -> tuple[bool, ...]:
        """Whether each parameter may be written, once the kernel has been rewritten."""
        return tuple(param.value in self.written for param in self.source.params)

    def _needs_library(self, op: Op) -> bool:
        return (
            op.name == "gpu.launch"
            or op.result in self.numbers
            or _zeroed(op) in self.numbers
            or _returned_tensor(op) is not None
        )

    def rewrite_ops(self, ops: Sequence[Op]) -> None:
        if self._is_plain:
            super().rewrite_ops(ops)
            return
        # Whether host code may write each buffer whose copy is known to be current.
        fetched: dict[Value, bool] = {}
        for op in ops:
            self.b.loc = op.loc
            if any(map(self._needs_library, op.walk())):
                fetched.clear()
                getattr(self, f"_op_{op.name.replace('.', '_')}", self.clone)(op)
                continue
            written = roots_written(op)
            for root in sorted(
                self.numbers.keys() & (roots_read(op) | written),
                key=self.numbers.__getitem__,
            ):
                if root not in fetched or (root in written and not fetched[root]):
                    fetched[root] = root in written
                    self._fetch(root, written=root in written)
            self._is_plain = True
            self.rewrite(op)
            self._is_plain = False

    def rewrite(self, op: Op) -> None:
        if op.name == "verbatim":
            problem = f"a kernel's host code cannot run inline text: {op.text('text')}"
            raise refusal(op, problem, "move it to the C++ that calls the kernel")
        if op.name != "gpu.tensor_map":
            self.clone(op)

    def _call(self, name: str, *args: Index) -> None:
        """Call the library, and return if the launch has failed."""
        b = self.b
        values = [arg if isinstance(arg, Value) else b.index(arg) for arg in args]
        operands = [self.session, *values]
        failed = b.compute("cpu.invoke", operands, type=U8, name=f"cotile_gpu_{name}")
        with b.scf_if(b.cmp_ne(failed, 0)):
            b.ret()

    def _fetch(self, root: Value, *, written: bool) -> None:
        self.on_host.add(root)
        if written:
            self.written.add(root)
        # The tensor itself is passed so that no access to it is moved past the call.
        self._call("fetch", self.numbers[root], int(written), self.value(root))

    def _words(self, values: Sequence[Value]) -> Value:
        b = self.b
        words = b.stack(max(len(values), 1) * WORD)
        for position, value in enumerate(values):
            stored = b.cast(value, U8) if value.type is I1 else value
            b.ptr_store(b.ptr_add(words, position * WORD), stored)
        return words

    def _op_alloc(self, op: Op) -> None:
        self.clone(op)
        extents = self._words(self.mapped(op.args("extents")))
        self._call("define", self.numbers[op.value], extents, self.value(op.value))

    def _op_fill(self, op: Op) -> None:
        self.written.add(op.arg("dst"))
        self._call("clear", self.numbers[op.arg("dst")])

    def _op_return(self, op: Op) -> None:
        value = op.arg("value")
        if value in self.numbers and value.op and value.tensor.space == "global":
            self.returned.add(value)
            self._call("return", self.numbers[value])
            self.b.ret()
            return
        for root in roots_of(value):
            if root in self.numbers:
                self._fetch(root, written=False)
        self.clone(op)

    def _op_gpu_launch(self, op: Op) -> None:
        b = self.b
        threads = [*op.args("threads"), b.index(1), b.index(1)][:3]
        sizes = self.mapped([*op.args("grid"), *threads, op.arg("shared")])
        stream = self.mapped(op.args("stream")) or [b.index(0)]
        scalars = self.mapped([v for v in op.args("args") if tensor_of(v) is None])
        assert len(sizes) + 1 == VALUES.size // WORD
        values = self._words([*sizes, *stream, *scalars])
        self._call("launch", b.data(self.describe(op, self.numbers)), values)


def written_params(host: KernelDef) -> tuple[bool, ...]:
    """Whether each parameter may be written, found without compiling the host code."""
    lowering = HostLowering(host, lambda launch, numbers: b"")
    lowering.run()
    return lowering.written_params
