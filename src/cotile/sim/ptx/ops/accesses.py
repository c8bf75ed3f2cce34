"""Loads and stores."""

from __future__ import annotations

import numpy as np

from ...detect import Kind
from ...gpu.memory import CHUNK
from ..decoder import Decoder, instruction
from ..faults import malformed
from ..formats import Array, Type
from ..lanes import Action, Lanes, Reader, Writer
from ..syntax import split

SCOPES = ("cta", "cluster", "gpu", "sys")
_CACHE_HINTS = (
    *("ca", "cg", "cs", "lu", "cv", "wb", "wt", "nc"),
    *("L1::no_allocate", "L2::64B", "L2::128B", "L2::256B"),
    *(
        f"L{level}::evict_{policy}"
        for level in (1, 2)
        for policy in ("normal", "unchanged", "first", "last")
    ),
)


def without_hints(d: Decoder, least: int, most: int | None = None) -> list[str]:
    """Take what only advises the caches, and give the operands that are left."""
    while d.take(*_CACHE_HINTS):
        pass
    if d.take("L2::cache_hint"):
        return d.operands(least + 1, (most or least) + 1)[:-1]
    return d.operands(least, most)


def elements(d: Decoder, t: Type, operand: str) -> list[str]:
    """The parts of an operand, as many as `.v2` or `.v4` says."""
    parts, count = split(operand), int((d.take("v2", "v4", "v8") or "v1")[1])
    if len(parts) != count or count * t.size > CHUNK:
        raise malformed(f"{operand} must have {count} elements, and at most 16 bytes")
    return parts


def gather(lanes: Lanes, readers: list[Reader], t: Type) -> Array:
    """A row of bytes for each thread."""
    values = np.empty((lanes.count, len(readers)), t.code)
    for position, read in enumerate(readers):
        values[:, position] = read(lanes)
    return values.view(np.uint8)


def scatter(lanes: Lanes, writers: list[Writer], t: Type, rows: Array) -> None:
    values = rows.view(t.code)
    for position, write in enumerate(writers):
        write(lanes, values[:, position])


def memory_operand(d: Decoder, operand: str) -> tuple[str, Reader]:
    """The space and the reader of an address."""
    space, variable = d.space(), d.variable(operand)
    if space in ("param", "generic") and variable and variable.space != "reg":
        space = d.layout.space_of(variable)
    return space, d.address(operand)


def _ordering(d: Decoder, *names: str) -> str:
    """Empty for a weak access."""
    d.take("weak")
    d.take(*SCOPES)
    return d.take("volatile", "relaxed", *names)


@instruction("ld", "ldu")
def _op_load(d: Decoder) -> Action:
    t, ordering = d.type(), _ordering(d, "acquire")
    destination, operand = without_hints(d, 2)
    writers = [d.target(part, t) for part in elements(d, t, destination)]
    (space, address), width = memory_operand(d, operand), t.size * len(writers)
    site = d.site(Kind.PEEK if ordering else Kind.READ)

    def load(lanes: Lanes) -> None:
        unit, addresses = lanes.unit, address(lanes)
        rows = unit.spaces.load(site, space, lanes.threads, addresses, width)
        scatter(lanes, writers, t, rows)
        if ordering:
            places = unit.spaces.identify(space, lanes.threads, addresses, width)
            acquire = ordering == "acquire"
            unit.launch.fences.observe(lanes.threads, places, acquire=acquire)
            unit.stalls.poll(lanes, addresses, rows)

    return load


@instruction("st")
def _op_store(d: Decoder) -> Action:
    t, ordering = d.type(), _ordering(d, "release")
    operand, value = without_hints(d, 2)
    readers = [d.source(part, t) for part in elements(d, t, value)]
    space, address = memory_operand(d, operand)
    site = d.site(Kind.UPDATE if ordering else Kind.WRITE)

    def store(lanes: Lanes) -> None:
        unit, addresses = lanes.unit, address(lanes)
        rows = gather(lanes, readers, t)
        unit.spaces.store(site, space, lanes.threads, addresses, rows)
        if ordering:
            places = unit.spaces.identify(
                space, lanes.threads, addresses, rows.shape[1]
            )
            release = ordering == "release"
            unit.launch.fences.publish(lanes.threads, places, release=release)

    return store


@instruction("prefetch", "prefetchu", "cp.async.bulk.prefetch", "createpolicy")
def _op_advice(d: Decoder) -> Action:
    """There are no caches, so a cache policy is never read either."""
    d.modifiers.clear()
    return lambda lanes: None
