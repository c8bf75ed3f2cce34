"""Control flow, parallel levels, mutable cells and contact with the outside."""

from __future__ import annotations

from ..core import Op, as_int
from ..declare import AttrDef, Effect, OpDef, choice, declare, flag
from ..types import I64, TensorType, Type, VarType

# Outermost first. A nest starts with `block` and may skip any of the others.
LEVELS = ("block", "group4", "group", "thread")


def _content(op: Op) -> Type:
    cell = op.arg("var").type
    assert isinstance(cell, VarType)
    return cell.content


def _var_rule(op: Op) -> str | None:
    cell = op.value.type
    if not isinstance(cell, VarType) or isinstance(cell.content, TensorType | VarType):
        return f"{cell} is not a cell of a scalar, vector, pointer or future"
    return None


def _set_rule(op: Op) -> str | None:
    if op.arg("value").type != _content(op):
        return f"it stores {op.arg('value').type} in a cell of {_content(op)}"
    return None


def _no_arguments_rule(op: Op) -> str | None:
    if any(region.args for region in op.regions):
        return "its regions take no arguments"
    return None


def _for_rule(op: Op) -> str | None:
    types = [value.type for value in (*op.operands, *op.body.args)]
    if len(types) != 4 or any(other != types[0] for other in types):
        return "its bounds, its step and its one argument must share a type"
    step = as_int(op.arg("step"))
    return f"its step {step} is not positive" if step is not None and step < 1 else None


def index_space_rule(op: Op) -> str | None:
    """An op over `extents` binds one i64 argument for each."""
    count = len(op.args("extents"))
    if not count or [arg.type for arg in op.body.args] != [I64] * count:
        return "it needs one or more extents, and an i64 argument for each"
    return None


def _parallel_rule(op: Op) -> str | None:
    launches = op.attrs["cooperative"] or op.attrs["asynchronous"] or op.args("stream")
    if op.text("level") != "block" and (launches or op.number("cluster") != 1):
        return "only a block level takes a stream, a cluster or a launch mode"
    if op.number("cluster") < 1:
        return f"a cluster of {op.number('cluster')} blocks is empty"
    return index_space_rule(op)


def _format_rule(op: Op) -> str | None:
    if len(op.texts("parts")) != len(op.args("values")) + 1:
        return "it needs one more text part than it has values"
    return None


def _call_rule(op: Op) -> str | None:
    if op.texts("casts") and len(op.texts("casts")) != len(op.args("args")):
        return "it needs one cast, or an empty string, for each argument"
    return None


_DEPTH = {"depth": AttrDef("int", 0)}

declare(
    OpDef(
        "var",
        "A cell that holds no value yet. Each thread has its own: a `set` from an "
        "outer level reaches all the threads below, a `get` there reads the first's.",
        "",
        "given",
        effect=Effect.READ,
        rule=_var_rule,
    ),
    OpDef("get", "Read a cell.", "var:var", _content, effect=Effect.READ),
    OpDef("set", "Write a cell.", "var:var value:any", rule=_set_rule),
    OpDef(
        "if",
        "Branch. A `role` is an `inthreads` region.",
        "cond:bool",
        attrs={"role": flag()},
        regions=("then", "else"),
        rule=_no_arguments_rule,
    ),
    OpDef(
        "for",
        "Count from `start` up to, not including, `stop`, by a positive `step` that "
        "does not overflow the counter. In an `independent` loop "
        "no iteration touches memory that another one writes; cells are not memory. "
        "With `reorder`, floats that it sums into a cell may be added in any order. "
        "`unroll` asks for that many iterations in one, 0 for all, and changes no "
        "result.",
        "start:int stop:int step:int",
        attrs={"independent": flag(), "reorder": flag(), "unroll": AttrDef("int", 1)},
        regions=("body",),
        rule=_for_rule,
    ),
    OpDef(
        "loop", "Repeat until a `break`.", regions=("body",), rule=_no_arguments_rule
    ),
    OpDef(
        "break",
        "Leave the enclosing `for` or `loop`, and `depth` more around it.",
        attrs=_DEPTH,
        terminator=True,
    ),
    OpDef(
        "continue",
        "Start the next iteration of the loop `depth` loops out.",
        attrs=_DEPTH,
        terminator=True,
    ),
    OpDef(
        "parallel",
        "Run the body once for each index, concurrently, and wait for all. Instances "
        "are numbered in row-major order. `cluster` consecutive blocks along the first "
        "axis form a cluster; a `cooperative` grid may use a grid barrier. "
        "`launch_bounds` (most threads, fewest blocks on a core, most in a cluster) "
        "and `max_registers` guide a GPU's register allocation; 0 leaves one open.",
        "extents:index* stream:stream?",
        attrs={
            "level": choice(*LEVELS),
            "cluster": AttrDef("int", 1),
            "cooperative": flag(),
            "asynchronous": flag(),
            "launch_bounds": AttrDef("ints", ()),
            "max_registers": AttrDef("int", 0),
        },
        regions=("body",),
        rule=_parallel_rule,
    ),
    OpDef("exit", "End this instance of the innermost level.", terminator=True),
    OpDef("return", "End the kernel or function.", "value:any?", terminator=True),
    OpDef(
        "print",
        "Write `parts` with `values` between them to standard output, in one piece. "
        "Integers print in decimal, floats as C's `%g`, i1 as `true` or `false`.",
        "values:scalar*",
        attrs={"parts": AttrDef("strs")},
        rule=_format_rule,
    ),
    OpDef(
        "assert",
        "Unless `cond` holds, fail the launch with a message built as by `print`. A "
        "`warning` is reported once for each loaded kernel, and the launch goes on. "
        "One that is `proved` holds, and is kept for what it tells later passes. "
        "In low IR for a CPU, a pointer stands for the text that it points to.",
        "cond:bool values:register*",
        attrs={
            "parts": AttrDef("strs"),
            "code": AttrDef("str", "assertion"),
            "hint": AttrDef("str", ""),
            "warning": flag(),
            "proved": flag(),
        },
        rule=_format_rule,
    ),
    OpDef(
        "call",
        "Call the C++ function `callee`, once for each thread that gets here, through "
        "the thunk `symbol`. A tensor decays to the address of its first element, and "
        "`casts` are C++ types to cast to. A callee that `converges` waits for other "
        "threads of its block, in a shuffle or a barrier.",
        "args:any*",
        "optional",
        {
            "callee": AttrDef("str"),
            "symbol": AttrDef("str"),
            "casts": AttrDef("strs", ()),
            "converges": flag(),
        },
        reads=("args",),
        writes=("args",),
        rule=_call_rule,
    ),
    OpDef(
        "verbatim",
        "Source text for one kind of target. A target that cannot honour it refuses "
        "the kernel. `inputs` and `outputs` match `constraints`, outputs first.",
        "outputs:var* inputs:any*",
        attrs={
            "language": choice("cpp", "asm"),
            "text": AttrDef("str"),
            "constraints": AttrDef("strs", ()),
            "clobbers": AttrDef("strs", ()),
        },
        reads=("inputs",),
        writes=("inputs",),
    ),
    OpDef(
        "registers",
        "Raise or lower the register allowance of this thread's group-4. It changes "
        "no result, and only a chip that reallocates registers acts on it.",
        attrs={"count": AttrDef("int"), "direction": choice("inc", "dec")},
    ),
)
