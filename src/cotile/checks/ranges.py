"""Indices, tiles, divisors and extents that are wrong whatever the sizes."""

from __future__ import annotations

from ..analysis.demands import Demand, demands_of, describe
from ..analysis.reach import Clause
from ..analysis.roots import chain_of, views_touched
from ..ir import Op, Value, as_int
from .survey import Survey

# Run-time checks that state a rule of the language, and their codes at compile time.
# What an author asserts is left to the launch.
_RULES = {
    "divide-by-zero": "division-by-zero",
    **{code: code for code in ("index-outside", "index-range", "event-index")},
    **{code: code for code in ("shape-mismatch", "mma-shape", "sparse-layout")},
    **{code: code for code in ("invalid-extent", "negative-extent")},
}


def check_demands(survey: Survey) -> None:
    """Refuse a run-time check that some instance fails each time that any runs."""
    for op in survey.scopes:
        for demand in demands_of(survey.draft, op):
            if _refuse(survey, op, demand):
                break


def _fails(clause: Clause, *, always: bool = False) -> bool:
    """Whether an instance is sure to fail the clause, or with `always`, all are."""
    reach = clause.reach
    cond = clause.every if reach.exact and not always else clause.some
    # Facts that contradict each other would prove both.
    return (
        not reach.is_dead and reach.proves(cond, truth=False) and not reach.proves(cond)
    )


def _failure(survey: Survey, op: Op, cond: Value) -> Clause | None:
    for clause in survey.reach(op).clauses(cond):
        if clause is not None and _fails(clause) and survey.outset.proves(clause.fits):
            return clause
    return None


def _refuse(survey: Survey, op: Op, demand: Demand) -> bool:
    is_rule = demand.code in _RULES and not demand.warning
    clause = _failure(survey, op, demand.cond) if is_rule else None
    if clause is None:
        return False
    words = (
        p if isinstance(p, str) else _shown(survey, clause, p) for p in demand.message
    )
    message = "".join(words) + "".join(_courses(survey, clause))
    survey.error(op, _RULES[demand.code], message, demand.hint)
    return True


def _shown(survey: Survey, clause: Clause, value: Value) -> str:
    known = clause.shown(value)
    return survey.spell(value if known is None else known)


def _courses(survey: Survey, clause: Clause) -> list[str]:
    """Words such as "; t + 1 runs from 1 to 64", for each side that varies."""
    courses = []
    for value in clause.worst:
        span, name = clause.reach.spans.of(value), survey.spell(value)
        if span is not None and span.counters and "?" not in name:
            low, high = survey.spell(span.low), survey.spell(span.high)
            courses.append(f"; {name} runs from {low} to {high}")
    return courses


def check_tiles(survey: Survey) -> None:
    """A tile may cross an edge, but one that lies wholly beyond it does nothing.

    A view is judged where it is used, since a guard may stand between.
    """
    judged = set()
    for op, scope in survey.scopes.items():
        if not (op.definition.reads or op.definition.writes):
            continue
        for view in views_touched(op):
            for part in _certain_chain(view):
                if part.op and part.op.name == "window" and (part, scope) not in judged:
                    judged.add((part, scope))
                    _check_window(survey, op, part.op)


def _certain_chain(view: Value) -> list[Value]:
    """The views behind `view`, if no choice between them is made."""
    chain = chain_of(view)
    is_chosen = any(v.op and v.op.name in ("choose", "select") for v in chain)
    return [] if is_chosen else chain


def _check_window(survey: Survey, use: Op, window: Op) -> None:
    b, source = survey.draft, window.arg("src")
    steps = window.args("steps") or [b.index(1)] * source.tensor.rank
    axes = zip(window.args("offsets"), window.args("extents"), steps, strict=True)
    for axis, (offset, size, step) in enumerate(axes):
        if as_int(offset) == 0 or not _is_filled(survey, use, size):
            continue
        extent, reach = (
            b.dim(source, axis),
            b.arith("mul", b.arith("sub", 1, size), step),
        )
        for cond in (b.arith("lt", offset, extent), b.arith("ge", offset, reach)):
            if (clause := _failure(survey, use, cond)) is not None:
                _report_tile(survey, use, window, axis, clause)
                return


def _is_filled(survey: Survey, use: Op, size: Value) -> bool:
    """Whether an extent is positive: an empty remainder may lie anywhere."""
    known = survey.outset.lift(size)
    positive = None if known is None else survey.outset.b.arith("gt", known, 0)
    return positive is not None and survey.reach(use).proves(positive)


def _report_tile(
    survey: Survey, use: Op, window: Op, axis: int, clause: Clause
) -> None:
    source, offset = window.arg("src"), window.args("offsets")[axis]
    always = _fails(clause, always=True)
    size = survey.spell(window.args("extents")[axis])
    extent = survey.spell(survey.draft.dim(source, axis))
    message = (
        f"{'this tile lies' if always else 'some of these tiles lie'} wholly outside "
        f"{describe(source)}: on axis {axis}, whose extent is {extent}, a tile of "
        f"{size} starts at {_shown(survey, clause, offset)}"
    )
    hint = (
        "such a tile reads zeros and drops its stores: bound the loop with "
        f"cdiv({extent}, {size}), or guard it with an `if`"
    )
    message += "".join(_courses(survey, clause))
    survey.report("error" if always else "warning", use, "tile-outside", message, hint)
