"""Parallel levels: which level each one is, launches, clusters and roles."""

from __future__ import annotations

from collections.abc import Sequence

from ...diagnostics import Note
from ...ir import I1, I64, STREAM, Const, Value, as_int
from ...ir.declare import Attr
from ..errors import refuse
from ..syntax import nodes as n
from ..syntax.words import LEVELS
from . import variables
from .context import Context, Launch
from .loops import bounds_of, declare_binding
from .operands import check_count, constant, mismatch, positive, scalar
from .values import PARALLEL, Scalar, Stream, Tuple

_DEVICES = ("cpu", "gpu")
_LAUNCH_MODIFIERS = ("async", "stream", "cooperative", "launch_bounds", "maxnreg")
_BLOCK = LEVELS.index("block")


def _nested_levels(node: n.Node) -> list[n.Parallel]:
    """The levels directly inside a statement."""
    found, pending = [], list(node.children())
    while pending:
        child = pending.pop()
        if isinstance(child, n.Parallel):
            found.append(child)
        elif isinstance(child, n.Stmt):
            pending += child.children()
    return found


def _inner_rank(node: n.Parallel) -> int:
    """The position in `LEVELS` of an inner level: as far in as there is room."""
    if node.level is not None:
        return LEVELS.index(node.level.text)
    return min(map(_inner_rank, _nested_levels(node)), default=len(LEVELS)) - 1


def _level_of(ctx: Context, node: n.Parallel) -> str:
    rank = _inner_rank(node)
    if node.level is None and not ctx.on_device:
        is_lone = rank == len(LEVELS) - 1 and ctx.place.level != "cluster"
        if not is_lone or node in ctx.setting.hindsight.blocks:
            rank = _BLOCK
    for inner in _nested_levels(node):
        if _inner_rank(inner) <= rank and (inner.level is not None or rank >= _BLOCK):
            what = f"a {inner.level.text} level" if inner.level else "the levels"
            message = f"a {LEVELS[rank]} level has no room for {what} inside it"
            hint = "nest as cluster, block, group-4, group, thread, each at most once"
            note = Note("the inner level is here", inner.location)
            refuse(node, "parallel-level", message, hint, note)
    return LEVELS[rank]


def _declare_indices(
    ctx: Context, node: n.Parallel, indices: Sequence[Value], bounds: list[Scalar]
) -> None:
    parts = [
        Scalar(index, PARALLEL, bound)
        for index, bound in zip(indices, bounds, strict=True)
    ]
    binding = node.binding
    names = binding.parts or ([binding.name] if binding.name else [])
    for index, name in zip(indices, names, strict=False):
        if not isinstance(index, Const):
            index.name = name.text
    if binding.name is None or binding.name.text != "_":
        declare_binding(ctx, binding, parts, Tuple(parts, is_shape=False))


def parallel(ctx: Context, node: n.Parallel) -> None:
    ctx.require_collective(node, "'parallel'")
    level, bounds = _level_of(ctx, node), bounds_of(ctx, node.binding)
    if node.binding.name and node.binding.parts is None and len(bounds) > 1:
        hint = f"name its parts, as in '{node.binding.name.text} = {{x, y}} by ...'"
        message = f"one variable cannot take {len(bounds)} bounds"
        refuse(node.binding, "rank-mismatch", message, hint)
    if level == "device":
        _device(ctx, node, bounds)
    elif level == "cluster":
        _cluster(ctx, node, bounds)
    elif not ctx.on_device:
        _launch(ctx, node, level, bounds)
    else:
        _refuse_modifiers(node, level, *_LAUNCH_MODIFIERS)
        _inner_level(ctx, node, level, bounds)


def _refuse_modifiers(node: n.Parallel, level: str, *names: str) -> None:
    if modifier := node.modifier(*names):
        message = f"{modifier.at!r} does not apply to a {level} level"
        refuse(node, "parallel-level", message, "move it to the launch's block level")


def _device(ctx: Context, node: n.Parallel, bounds: list[Scalar]) -> None:
    """One target runs the whole kernel, so this is host code, run in order."""
    _refuse_modifiers(node, "device", *_LAUNCH_MODIFIERS[1:])
    if node.device is not None and node.device.text not in _DEVICES:
        message = f"there is no device {node.device!r}"
        refuse(
            node.device, "parallel-level", message, "write device(cpu) or device(gpu)"
        )
    if [bound.constant for bound in bounds] != [1]:
        hint = (
            "write 'parallel by 1 : device', and call the kernel once for each device"
        )
        refuse(node, "unsupported", "a kernel runs on one device at a time", hint)
    with ctx.scope(), ctx.within(level="device"):
        _declare_indices(ctx, node, [ctx.b.index(0)], bounds)
        ctx.run_body(node.body)


def _cluster(ctx: Context, node: n.Parallel, bounds: list[Scalar]) -> None:
    _refuse_modifiers(node, "cluster", "cooperative")
    size = bounds[0].constant
    if size is None or any(bound.constant != 1 for bound in bounds[1:]):
        hint = "write 'parallel c by 2 : cluster', with a constant"
        refuse(node, "parallel-level", "a cluster has one axis of known extent", hint)
    with ctx.scope(), ctx.within(level="cluster", cluster=(node, max(size, 1))):
        ctx.run_body(node.body)


def _launch_bounds(ctx: Context, attribute: n.Modifier) -> tuple[int, ...]:
    """Most threads, fewest blocks on a core, most blocks in a cluster; 0 for `_`."""
    check_count(attribute, "launch_bounds", len(attribute.args), 1, 2, 3)
    numbers = []
    for arg in attribute.args:
        numbers.append(
            0 if arg.at.text == "_" else constant(ctx, arg, "a launch bound")
        )
        if numbers[-1] < 0:
            message = f"a launch bound is {numbers[-1]}"
            refuse(arg, "invalid-extent", message, "use a positive number, or '_'")
    return tuple(numbers)


def _stream(ctx: Context, modifier: n.Modifier | None) -> Value | None:
    """The stream that is named or, as in the earlier dialect, the kernel's only one."""
    if modifier is None:
        streams = [p.value for p in ctx.b.kernel.params if p.type == STREAM]
        return streams[0] if len(streams) == 1 else None
    found = ctx.evaluate(modifier.args[0])
    if not isinstance(found, Stream):
        mismatch(modifier.args[0], "a stream", found, "name a 'stream' parameter")
    return found.value


def _launch_attributes(ctx: Context, node: n.Modified) -> dict[str, Attr]:
    attributes: dict[str, Attr] = {
        "asynchronous": node.modifier("async") is not None,
        "cooperative": node.modifier("cooperative") is not None,
        "cluster": ctx.place.cluster[1] if ctx.place.cluster else 1,
    }
    if attribute := node.modifier("launch_bounds"):
        attributes["launch_bounds"] = _launch_bounds(ctx, attribute)
    if attribute := node.modifier("maxnreg"):
        check_count(attribute, "maxnreg", len(attribute.args), 1)
        attributes["max_registers"] = positive(
            ctx, attribute.args[0], "a register count"
        )
    return attributes


def _launch(ctx: Context, node: n.Parallel, level: str, bounds: list[Scalar]) -> None:
    """A level in host code. One below `block` gets a single block around it."""
    b, cluster = ctx.b, ctx.place.cluster
    if node.level is not None and level != "block":
        _refuse_modifiers(node, level, "cooperative", "launch_bounds", "maxnreg")
    modes = n.Modified(
        node.at, node.modifiers + (cluster[0].modifiers if cluster else [])
    )
    extents = [bound.value for bound in bounds] if level == "block" else [b.index(1)]
    if cluster is not None:
        hint = "make the first axis of the grid a multiple of the cluster's size"
        message = (
            "clusters of ",
            b.index(cluster[1]),
            " do not divide ",
            extents[0],
            " blocks",
        )
        ctx.check(
            node, b.cmp_eq(extents[0] % cluster[1], 0), "invalid-extent", hint, *message
        )
    stream, attributes = (
        _stream(ctx, modes.modifier("stream")),
        _launch_attributes(ctx, modes),
    )
    body, b.loc = b.new_region(*[I64] * len(extents)), node.location
    op = b.emit(
        "parallel",
        extents,
        stream,
        type=None,
        regions=(body,),
        level="block",
        **attributes,
    )
    launch = Launch(op, b.region, all(as_int(extent) == 1 for extent in extents))
    ctx.launches.append(op)
    changes = {"level": "block", "body": body, "can_break": False, "is_guarded": False}
    with b.inside(body), ctx.scope(), ctx.within(launch=launch, **changes):
        if cluster is not None:
            size = Scalar(b.index(cluster[1]))
            _declare_indices(
                ctx, cluster[0], *_cluster_rank(ctx, body.args[0], size, cluster[0])
            )
        if level == "block":
            _run_level(ctx, node, body.args, bounds)
        else:
            with ctx.within(guessed=None if node.level else node):
                _inner_level(ctx, node, level, bounds)
    variables.bring_back(ctx, launch)


def _cluster_rank(
    ctx: Context, block: Value, size: Scalar, cluster: n.Parallel
) -> tuple[list[Value], list[Scalar]]:
    others = len(cluster.binding.parts or [None]) - 1
    indices = [block % size.value, *[ctx.b.index(0)] * others]
    return indices, [size, *[Scalar(ctx.b.index(1))] * others]


def _run_level(
    ctx: Context, node: n.Parallel, indices: Sequence[Value], bounds: list[Scalar]
) -> None:
    with ctx.scope(), ctx.within(levels=(*ctx.place.levels, node)):
        _declare_indices(ctx, node, indices, bounds)
        ctx.run_body(node.body)


def _inner_level(
    ctx: Context, node: n.Parallel, level: str, bounds: list[Scalar]
) -> None:
    b, launch = ctx.b, ctx.place.launch
    assert launch is not None
    with b.ahead_in(launch.host):
        is_known = (
            b.carry([bound.value for bound in bounds if bound.origin]) is not None
        )
    if not is_known:
        message = "the size of a level must be known at launch"
        hint = "compute it in an immutable 'int' before the launch, or guard with 'if'"
        refuse(node.binding.bounds, "not-constant", message, hint)
    was_single, b.loc = launch.is_single, node.location
    launch.is_single = was_single and all(bound.constant == 1 for bound in bounds)
    with (
        b.parallel(
            level.replace("-", ""), *(bound.value for bound in bounds)
        ) as indices,
        ctx.within(level=level, body=b.region, can_break=False),
    ):
        _run_level(ctx, node, indices, bounds)
    launch.is_single = was_single


def in_threads(ctx: Context, node: n.InThreads) -> None:
    ctx.require_collective(node, "'inthreads'")
    found, modifier = scalar(ctx, node.condition), node.modifier("async")
    if found.type is not I1:
        mismatch(node.condition, "a comparison", found, "write one such as t == 0")
    ctx.require_device(node, "'inthreads'")
    if not found.origin & PARALLEL:
        message = "the condition does not depend on a parallel variable"
        refuse(node.condition, "misplaced", message, "use 'if' for a uniform condition")
    if modifier is not None and ctx.place.in_role:
        message = "only the outermost 'inthreads' can be asynchronous"
        refuse(modifier, "misplaced", message, "remove .async")
    ctx.b.loc = node.location
    with ctx.b.scf_if(found.value, role=True), ctx.scope(), ctx.within(in_role=True):
        ctx.run_body(node.body)
    if modifier is None:
        ctx.b.loc = node.location
        ctx.b.emit("converge")
