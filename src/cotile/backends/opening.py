"""Leaves sizes and integer parameters of a lowered kernel open, as constants.

Where the code read one from its arguments it gets an `open.constant`, and the entry
refuses arguments that disagree with the constants. So the kernel is the one that the
JIT runs, and a use that stays variable costs speed at most.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..diagnostics import CompileError, Diagnostic
from ..ir import I64, PTR, IRBuilder, KernelDef, Op, TensorType, Value, as_int
from ..ir.declare import CONSTRAINTS
from ..ir.file import OPEN_TYPES, OpenConstant
from ..ir.ops.printed import OPEN_CONSTANT
from ..ir.rewrite import Rewriter
from .cpu.abi import ARG, ENTRY, Refusal
from .cpu.native.messages import emit_failure
from .gpu.extract import recompute

_GUARD = "guard"
# By the library's function, the position of a task among its arguments. The next one is
# the task's environment.
_SPAWNS = {"cotile_grid": 1, "cotile_fibers": 2}

# A parameter's position, and an axis of it or None for a scalar.
Place = tuple[int, int | None]


def openable(kernel: KernelDef) -> dict[Place, OpenConstant]:
    """Each extent that is spelled as a name, and each integer parameter."""
    found: dict[Place, OpenConstant] = {}
    for position, param in enumerate(kernel.params):
        for type in OPEN_TYPES:
            if param.type is type and _is_name(param.name):
                found[position, None] = OpenConstant(param.name, type)
    scalars = {constant.name for constant in found.values()}
    for position, param in enumerate(kernel.params):
        for axis, dim in enumerate(param.dims):
            # The kernel itself compares such an extent with the scalar that it names.
            if isinstance(dim, str) and _is_name(dim) and dim not in scalars:
                found[position, axis] = OpenConstant(dim, I64, size=True)
    return found


def _is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier()


def _emit_constant(b: IRBuilder, constant: OpenConstant) -> Value:
    return b.compute(OPEN_CONSTANT, type=constant.type, name=constant.name)


def _offset(place: Place) -> int:
    """Where the arguments hold a scalar or an extent."""
    position, axis = place
    field = ARG.offset("data") if axis is None else ARG.offset("extents") + 8 * axis
    return position * ARG.size + field


def _address(pointer: Value) -> tuple[Value, int]:
    """A pointer as another, and the constant number of bytes from that one."""
    offset = 0
    while (op := pointer.op) and op.name == "ptr_add" and pointer.type is PTR:
        if (step := as_int(op.arg("offset"))) is None:
            break
        pointer, offset = op.arg("ptr"), offset + step
    return pointer, offset


class _KnownLoads(Rewriter):
    """Computes from constants what a function loads through its second parameter."""

    def __init__(self, function: KernelDef, known: Mapping[int, Value]) -> None:
        super().__init__(function, reuse=False)
        self.known = known

    def rewrite(self, op: Op) -> None:
        if op.name == "ptr_load":
            base, offset = _address(op.arg("ptr"))
            value = self.known.get(offset)
            is_argument = base is self.source.params[1].value
            if is_argument and value is not None and value.type is op.value.type:
                computed = recompute(self.b, value, {})
                assert computed is not None
                self.values[op.value] = computed
                return
        self.clone(op)


def _environments(function: KernelDef) -> dict[str, dict[int, Value]]:
    """The constant integers that `function` hands to each task, by their offsets."""
    constant: set[Value] = set()
    stored: dict[Value, dict[int, Value]] = {}
    tasks = {}
    for op in function.body.walk():
        if op.is_pure and CONSTRAINTS["scalar"](op.value.type):
            variables = [v for v in op.operands if as_int(v) is None]
            if op.name == OPEN_CONSTANT or constant.issuperset(variables or [op.value]):
                constant.add(op.value)
        elif op.name == "ptr_store" and op.arg("value") in constant:
            base, offset = _address(op.arg("ptr"))
            stored.setdefault(base, {})[offset] = op.arg("value")
        elif op.name == "invoke" and op.text("name") in _SPAWNS:
            task, environment = op.args("args")[_SPAWNS[op.text("name")] :][:2]
            if task.op is not None and environment in stored:
                tasks[task.op.text("name")] = stored[environment]
    return tasks


class Opening:
    """Raises `CompileError` unless each of `names` can be left open in `kernel`."""

    def __init__(self, kernel: KernelDef, names: Sequence[str]) -> None:
        places = openable(kernel)
        known = {constant.name: constant for constant in places.values()}
        for name in names:
            if name not in known:
                message = f"'{kernel.name}' has no size or integer parameter {name!r}"
                hint = f"it has: {', '.join(known) or 'none'}"
                raise CompileError(
                    Diagnostic("unknown-constant", message, kernel.loc, hint)
                )
        self.kernel = kernel
        self.constants = tuple(known[name] for name in dict.fromkeys(names))
        self.places = {at: c for at, c in places.items() if c in self.constants}

    def in_host(self, functions: Sequence[KernelDef]) -> list[KernelDef]:
        """A CPU module, whose first function is the body, with its entry guarded."""
        if not self.places:
            return list(functions)
        b = IRBuilder("constants", capture_loc=False)
        arguments = {_offset(at): _emit_constant(b, c) for at, c in self.places.items()}
        known = {functions[0].name: arguments}
        opened = []
        # A task stands after the function that starts it.
        for function in functions:
            if function.name in known:
                function = _KnownLoads(function, known[function.name]).run()
                known |= _environments(function)
            opened += self._guarded(function) if function.name == ENTRY else [function]
        return opened

    def _guarded(self, entry: KernelDef) -> list[KernelDef]:
        """The guard, and an entry that runs it where it ran the body."""
        copy = Rewriter(entry, reuse=False).run()
        (body,) = (op for op in copy.body.ops if op.name == "symbol")
        b = IRBuilder(_GUARD, capture_loc=False)
        call, args = b.param("call", PTR), b.param("args", PTR)
        for (position, axis), constant in self.places.items():
            given = b.ptr_load(
                b.ptr_add(args, _offset((position, axis))), constant.type
            )
            wanted = _emit_constant(b, constant)
            verb, where = (
                ("is", "") if axis is None else ("has extent", f" on axis {axis}")
            )
            with b.scf_if(b.cmp_ne(given, wanted)):
                emit_failure(
                    *(b, call, Refusal.ARGUMENT_SHAPE),
                    f"argument '{self.kernel.params[position].name}' {verb} ",
                    given,
                    f"{where}, but the kernel is specialised for {constant.name} = ",
                    wanted,
                    argument=position,
                )
                b.ret()
        b.invoke_void(body.text("name"), call, args)
        body.attrs = {**body.attrs, "name": _GUARD}
        return [b.kernel, copy]

    def in_device(
        self, functions: Sequence[KernelDef], host: KernelDef
    ) -> list[KernelDef]:
        """What the tile IR `host` launches. Each function keeps its parameters."""
        launches = [op for op in host.body.walk() if op.name == "gpu.launch"]
        passed = {op.text("kernel"): self._passed(op, host) for op in launches}
        return [_with_constants(f, passed.get(f.name, {})) for f in functions]

    def _passed(self, launch: Op, host: KernelDef) -> dict[int, OpenConstant]:
        """The constants among the parameters of a launch's function."""
        positions = {param.value: n for n, param in enumerate(host.params)}
        found, first = {}, 0
        for value in launch.args("args"):
            op = value.op
            source, axis = value, None
            if op is not None and op.name == "dim":
                source, axis = op.arg("src"), op.number("axis")
            if (place := (positions.get(source, -1), axis)) in self.places:
                found[first] = self.places[place]
            # A tensor is an address, and a stride for each axis but the last.
            first += (
                max(value.type.rank, 1) if isinstance(value.type, TensorType) else 1
            )
        return found


def _with_constants(
    function: KernelDef, constants: Mapping[int, OpenConstant]
) -> KernelDef:
    if not constants:
        return function
    rewriter = Rewriter(function, reuse=False)
    for position, constant in constants.items():
        param = function.params[position]
        assert param.type is constant.type
        rewriter.values[param.value] = _emit_constant(rewriter.b, constant)
    return rewriter.run()
