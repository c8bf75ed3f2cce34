"""Events, waits, barriers and fences."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from math import prod

from ...ir import Value
from ..errors import refuse
from ..limits import MAX_EVENT_SLOTS
from ..syntax import nodes as n
from . import futures
from .context import Context
from .operands import check_count, constant, mismatch, positive
from .values import Events, Future, FutureVariable

_NAMED_BARRIERS = 16
# `sync.barrier : level` joins the instances of that level, as far as the hardware can.
_BARRIER_SCOPES = {
    "thread": "block",
    "group": "group",
    "group-4": "group4",
    "block": "block",
    "cluster": "cluster",
    "device": "grid",
    "shared": "block",
    "local": "group",
    "global": "grid",
}
_FENCE_SCOPES = _BARRIER_SCOPES | {
    "group": "block",
    "group-4": "block",
    "block": "grid",
}


def declare_event(ctx: Context, node: n.EventDecl) -> None:
    ctx.require_collective(node, "an event's declaration")
    if node.storage in ("shared", "local"):
        ctx.require_device(node, f"a {node.storage} event")
    counts = tuple(positive(ctx, count, "an array's length") for count in node.counts)
    if prod(counts) > MAX_EVENT_SLOTS:
        message = f"{prod(counts)} events are beyond the limit of {MAX_EVENT_SLOTS}"
        refuse(node, "limit", message, "reuse a few events as a ring, with .at(i)")
    arrivals = positive(ctx, node.arrivals, "an arrival count") if node.arrivals else 0
    b, launch = ctx.b, ctx.place.launch
    with b.ahead_in(launch.host if launch and node.storage == "global" else b.region):
        value = b.event(
            prod(counts), count=arrivals, ready=node.is_ready, name=node.at.text
        )
    ctx.declare(node.at, Events(value, counts, b.index(0)))


def events_of(ctx: Context, node: n.Expr) -> Events:
    found = ctx.evaluate(node)
    if not isinstance(found, Events):
        mismatch(node, "an event", found, "declare one with 'shared event e;'")
    return found


@contextmanager
def _each_slot(ctx: Context, events: Events) -> Iterator[Value]:
    if not events.counts:
        yield events.first
        return
    with ctx.b.scf_for(0, prod(events.counts)) as offset:
        yield events.first + offset


def bind_future(ctx: Context, events: Events, handle: Value) -> None:
    with _each_slot(ctx, events) as slot:
        ctx.b.emit("bind", events.value, slot, handle, ring=events.is_ring)


def wait(ctx: Context, node: n.Wait) -> None:
    ctx.require_collective(node, "'wait'")
    for target in node.targets:
        found = ctx.evaluate(target)
        ctx.b.loc = target.location
        if isinstance(found, Events):
            with _each_slot(ctx, found) as slot:
                ctx.b.wait(found.value, slot, ring=found.is_ring)
            continue
        if not isinstance(found, Future | FutureVariable):
            mismatch(target, "a future or an event", found, "wait for one of those")
        handle = futures.handle_of(ctx, target, found)
        if handle is None:
            hint = "remove the wait, or make the copy .async"
            refuse(
                target, "future-use", "a synchronous copy cannot be waited for", hint
            )
        ctx.b.await_future(handle)
        if isinstance(found, Future):
            found.waited_in = ctx.b.region


def _bindable(ctx: Context, node: n.Expr) -> Value:
    found = ctx.evaluate(node)
    handle = futures.handle_of(ctx, node, found)
    if isinstance(found, Future) and found.waited_in in ctx.b.open_regions:
        message = "this future has already been waited for"
        refuse(node, "future-use", message, "trigger the event without 'after'")
    if handle is None or not (
        isinstance(found, Future | FutureVariable) and found.is_tma_load
    ):
        message = "only an asynchronous tma load to shared can complete an event"
        refuse(node, "future-use", message, "wait for it, and trigger without 'after'")
    return handle


def trigger(ctx: Context, node: n.Trigger) -> None:
    ctx.require_collective(node, "'trigger'")
    modifier = node.modifier("cluster")
    if modifier is not None and ctx.place.cluster is None:
        hint = "put the launch inside 'parallel c by N : cluster'"
        refuse(modifier, "modifier", "there is no cluster to trigger in", hint)
    after = [_bindable(ctx, arg) for arg in node.after]
    for target in node.events:
        events = events_of(ctx, target)
        ctx.b.loc = target.location
        with _each_slot(ctx, events) as slot:
            ctx.b.trigger(
                events.value,
                slot,
                after=after,
                ring=events.is_ring,
                cluster=bool(modifier),
            )


def sync(ctx: Context, node: n.Sync) -> None:
    ctx.require_collective(node, "'sync'")
    launch, level = ctx.place.launch, node.level.text if node.level else node.kind
    if launch is None and level in ("global", "device") and node.kind != "fence":
        for earlier in ctx.launches:
            earlier.attrs["asynchronous"] = False
        ctx.launches.clear()
        return
    ctx.require_device(node, f"'sync.{node.kind}'")
    assert launch is not None
    if node.kind == "fence":
        ctx.b.emit("fence", scope=_FENCE_SCOPES[level])
        return
    is_cooperative = launch.op.attrs["cooperative"]
    scope = "grid" if level == "block" and is_cooperative else _BARRIER_SCOPES[level]
    if level == "thread" and ctx.place.in_role:
        # The other roles never come here, so the block's barrier would hang.
        scope = "group"
    if scope == "grid" and not is_cooperative:
        hint = "launch with ': block<cooperative>'"
        refuse(node, "misplaced", "only a cooperative launch has a grid barrier", hint)
    ctx.b.barrier(scope)


def named_barrier(ctx: Context, node: n.Call) -> None:
    """`__bar_arrive(id, threads)` and `__bar_sync`: an event for each id."""
    ctx.require_device(node, repr(node.at))
    check_count(node, node.at.text, len(node.args), 2)
    b, launch = ctx.b, ctx.place.launch
    assert launch is not None
    number = constant(ctx, node.args[0], "a barrier's number")
    threads = positive(ctx, node.args[1], "a barrier's thread count")
    if number not in launch.barriers:
        with b.ahead_in(launch.op.body):
            event = b.event(count=threads, name=f"barrier {number}")
            launch.barriers[number] = event, b.var(b.index(0))
    event, arrivals = launch.barriers[number]
    if number not in range(_NAMED_BARRIERS) or (
        event.op and event.op.number("count") != threads
    ):
        message = f"barrier {number} cannot be used by {threads} threads"
        hint = f"number barriers from 0 to {_NAMED_BARRIERS - 1}, with one count each"
        refuse(node, "event-use", message, hint)
    generation = b.get(arrivals)
    b.set(arrivals, generation + 1)
    b.trigger(event)
    if node.at.text == "__bar_sync":
        b.wait(event, generation, ring=True)
