"""A function's parameters, the sizes that they name, and its result."""

from __future__ import annotations

from ...ir import STREAM, Region, ScalarType, Value, as_int
from ..errors import Refusal, refuse
from ..syntax import nodes as n
from ..syntax.words import ELEMENT_TYPES
from . import sparse
from .assignments import declare_mutable
from .context import Context
from .extents import check_extents, extents_of
from .operands import check_largest_rank, converted, integer
from .values import Poison, Scalar, Stream, Tensor, spell_tensor


def declare_parameters(ctx: Context) -> None:
    """Extents that are expressions come last, since they may use any name."""
    params = ctx.setting.function.params
    scalars = {param.name for param in params if param.type.dims is None}
    declared: list[tuple[n.Parameter, Value]] = []
    for position, param in enumerate(params):
        ctx.b.loc = param.location
        try:
            declared.append(
                (param, _declare(ctx, param, param.name or f"_{position}", scalars))
            )
        except Refusal as refusal:
            ctx.findings.add(refusal.diagnostic)
            names = [
                dim.at for dim in param.type.dims or () if isinstance(dim.value, n.Name)
            ]
            for name in (param.at, *names):
                ctx.scopes[0].names.setdefault(name.text, (Poison(), name))
    for param, value in declared:
        try:
            _finish(ctx, param, value, scalars)
        except Refusal as refusal:
            ctx.findings.add(refusal.diagnostic)


def _declare(ctx: Context, param: n.Parameter, name: str, scalars: set[str]) -> Value:
    b, type = ctx.b, param.type
    if type.dims is not None and type.elem is not None:
        return _declare_tensor(ctx, param, name, type.elem, type.dims, scalars)
    if param.is_reference or param.is_global:
        hint = "pass it by value, or pass a tensor of shape [1]"
        refuse(param, "storage", "only a tensor can be 'global' or a reference", hint)
    value = b.param(name, type.elem or STREAM)
    if (
        param.name
        and type.at.text in ELEMENT_TYPES
        and ctx.setting.survey.assignments[name]
    ):
        declare_mutable(ctx, param.at, value)
    elif param.name:
        ctx.declare(param.at, Scalar(value) if type.elem else Stream(value))
    return value


def _dim(
    ctx: Context, param: n.Parameter, dim: n.Spelled, scalars: set[str]
) -> int | str:
    """An extent as in `Param.dims`. A scalar's name is put in parentheses."""
    assert dim.value is not None
    if dim.text == "??" and not param.is_global:
        hint = "add 'global', or write '?' for an extent that the caller gives"
        refuse(
            dim, "storage", "only a global parameter can have an unbounded axis", hint
        )
    if dim.text in ("?", "??"):
        return ""
    if any(
        isinstance(part, n.Name) and part.name != "cdiv" for part in dim.value.walk()
    ):
        return f"({dim.text})" if dim.text in scalars else dim.text
    extent = integer(ctx, dim.value).value
    check_extents(ctx, dim, [extent])
    return as_int(extent) or 0


def _declare_tensor(
    ctx: Context,
    param: n.Parameter,
    name: str,
    elem: ScalarType,
    dims: list[n.Spelled],
    scalars: set[str],
) -> Value:
    b = ctx.b
    if param.is_global and param.is_reference:
        hint = "remove '&': the kernel writes a global tensor in place"
        refuse(param, "storage", "a global parameter cannot be a reference", hint)
    check_largest_rank(param, len(dims))
    spelled = [_dim(ctx, param, dim, scalars) for dim in dims]
    check_extents(
        ctx, param, b.indices([dim for dim in spelled if isinstance(dim, int)])
    )
    value = b.tensor(name, elem, spelled, host=not param.is_global)
    for axis, (dim, text) in enumerate(zip(dims, spelled, strict=True)):
        if isinstance(text, str) and text.isidentifier():
            size = ctx.sizes[b.dim(value, axis)] = b.size(text)
            found, size.name = ctx.find(text), text
            if not (isinstance(found, Scalar) and found.value is size):
                ctx.declare(dim.at, Scalar(size))
    if param.name:
        ctx.declare(param.at, Tensor(value))
    return value


def _finish(ctx: Context, param: n.Parameter, value: Value, scalars: set[str]) -> None:
    b = ctx.b
    for axis, dim in enumerate(param.type.dims or ()):
        extent = b.dim(value, axis)
        if dim.text == "??":
            ctx.unbounded.append(extent)
        if as_int(extent) is not None or extent in ctx.sizes or dim.text in ("?", "??"):
            continue
        assert dim.value is not None
        wanted, b.loc = integer(ctx, dim.value).value, dim.location
        b.require(
            b.cmp_eq(extent, wanted),
            *(
                f"axis {axis} of '{value.name}' has extent ",
                extent,
                f", but {dim.text} is ",
                wanted,
            ),
            code="argument-shape",
            hint=f"pass a tensor whose axis {axis} has extent {dim.text}",
        )
        ctx.sizes[extent] = wanted
    operand = ctx.setting.hindsight.metadata.get(value.name)
    if operand is not None:
        ctx.scopes[0].names[param.name] = (
            Tensor(sparse.unshuffled(ctx, param, value, operand)),
            param.at,
        )


def _result_buffer(ctx: Context, node: n.Expr, view: Value) -> Value:
    """The caller owns the result, so anything but a whole new buffer is copied."""
    b, declared = ctx.b, ctx.setting.function.result
    extents = extents_of(ctx, view)
    if declared.elem is not None:
        if (
            declared.dims is None
            or declared.elem is not view.elem
            or len(declared.dims) != len(extents)
        ):
            message = f"the function cannot return {spell_tensor(view)}"
            refuse(
                node, "return-value", message, "change its result type, or write 'auto'"
            )
        for dim, extent in zip(declared.dims, extents, strict=True):
            if dim.value is not None and dim.text not in ("?", "??"):
                wanted = integer(ctx, dim.value).value
                sizes = (
                    "the result has an extent of ",
                    extent,
                    " where its type has ",
                    wanted,
                )
                ctx.check(
                    node,
                    b.cmp_eq(extent, wanted),
                    "return-value",
                    "write 'auto' as the type",
                    *sizes,
                )
    if (
        view.op is not None
        and view.op.name == "alloc"
        and view.tensor.space == "global"
    ):
        return view
    result = b.alloc(view.elem, extents, "global", "result")
    b.copy(view, result)
    return result


def _result(ctx: Context, node: n.Expr) -> Value:
    declared, found = ctx.setting.function.result, ctx.evaluate(node)
    if declared.at.text == "void":
        refuse(
            node,
            "return-value",
            "a void function returns a value",
            "write 'auto' for 'void'",
        )
    if isinstance(found, Tensor):
        return _result_buffer(ctx, node, found.value)
    if not isinstance(found, Scalar) or declared.dims is not None:
        wanted = "a tensor" if declared.dims else "a scalar or a tensor"
        message = f"the function returns {wanted}, not {found}"
        refuse(node, "return-value", message, "return a buffer, or a future's .data")
    return converted(ctx, node, found, declared.elem or found.type)


def give_result(ctx: Context, node: n.Jump) -> None:
    kernel, had_returned = ctx.b.kernel, ctx.has_returned
    ctx.has_returned = True
    if ctx.on_device:
        hint = "end this instance with 'yield', or return after the 'parallel'"
        refuse(node, "misplaced", "device code cannot return", hint)
    value = None if node.value is None else _result(ctx, node.value)
    type = None if value is None else value.type
    if (
        had_returned and type != kernel.result_type and not ctx.findings.error_count
    ) or (value is None and ctx.setting.function.result.elem is not None):
        hint = "return a value of the same type everywhere"
        refuse(
            node,
            "return-value",
            "this does not give the function's type of result",
            hint,
        )
    ctx.b.loc = node.location
    ctx.b.ret(value)


def _always_returns(region: Region) -> bool:
    last = region.ops[-1] if region.ops else None
    if last is not None and last.name == "if":
        return all(map(_always_returns, last.regions))
    return last is not None and last.name == "return"


def check_result(ctx: Context) -> None:
    function, kernel = ctx.setting.function, ctx.b.kernel
    has_result = function.result.elem is not None or kernel.result_type is not None
    is_excused = ctx.has_returned and ctx.findings.error_count
    if has_result and not _always_returns(kernel.body) and not is_excused:
        message = f"{function.at!r} can end without returning a value"
        ctx.findings.error(
            function, "return-value", message, "end it with 'return', or make it 'void'"
        )
