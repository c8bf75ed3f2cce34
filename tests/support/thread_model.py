"""The execution model taken literally, for kernels on i64: a generator for each thread.

It shares no analysis with the compiler. It knows no collective but `converge`, and only
events that state their count.
"""

import itertools
import operator

from cotile.ir import Const

UNITS = {"group4": 128, "group": 32, "thread": 1, "block": 512}
_ARITHMETIC = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "xor")},
    **{name: getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")},
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.not_,
    "div": operator.floordiv,
    "mod": operator.mod,
}


class _Jump(Exception):
    def __init__(self, op):
        self.name, self.depth = op.name, op.attrs.get("depth", 0)


class _Instance:
    """Of any level. It is the `threads` of its block, and `values` are its own."""

    def __init__(self, level, threads, values):
        self.level, self.threads, self.values = level, threads, values

    def value(self, value):
        return value.value if isinstance(value, Const) else self.values[value]

    def run(self, ops):
        """Yields the scope of a barrier, or None while it waits for an event."""
        for op in ops:
            operands = [self.value(value) for value in op.operands]
            if op.name in _ARITHMETIC:
                self.values[op.result] = _ARITHMETIC[op.name](*operands)
            elif op.definition.terminator:
                raise _Jump(op)
            elif hasattr(self, f"block_{op.name}"):
                yield from getattr(self, f"block_{op.name}")(op, *operands)
            elif op.name != "converge":
                self.values[op.result] = getattr(self, f"do_{op.name}")(op, *operands)

    def _owners(self, view):
        private = not hasattr(view.type, "space") or view.type.space == "local"
        return self.threads if private else [None]

    def do_var(self, op, *extents):
        return {}

    do_alloc = do_event = do_var

    def do_get(self, op, memory, *indices):
        return memory[(self._owners(op.operands[0])[0], *indices)]

    def do_set(self, op, memory, *operands):
        for owner in self._owners(op.operands[0]):
            memory[(owner, *operands[:-1])] = operands[-1]

    do_load, do_store = do_get, do_set

    def do_atomic(self, op, memory, index, value):
        memory[None, index] += value

    def do_trigger(self, op, event, index):
        event[index] = event.get(index, 0) + len(self.threads)

    def block_wait(self, op, event, index):
        count = op.arg("event").op.attrs["count"]
        seen = event.get((self.threads[0], index), 0)
        while event.get(index, 0) // count <= seen:
            yield None
        event[self.threads[0], index] = seen + 1

    def block_barrier(self, op):
        if UNITS[op.attrs["scope"]] > UNITS[self.level]:
            yield op.attrs["scope"]

    def block_if(self, op, cond):
        yield from self.run(op.regions[not cond].ops)

    def block_for(self, op, *bounds):
        for counter in range(*bounds) if bounds else itertools.count():
            self.values.update(dict.fromkeys(op.body.args, counter))
            try:
                yield from self.run(op.body.ops)
            except _Jump as jump:
                if jump.name == "exit" or jump.depth:
                    jump.depth -= 1
                    raise
                if jump.name == "break":
                    return

    block_loop = block_for

    def _until_exit(self, ops):
        try:
            yield from self.run(ops)
        except _Jump:
            return

    def block_parallel(self, op, *extents):
        level, unit = op.attrs["level"], UNITS[op.attrs["level"]]
        running = {}
        for number, indices in enumerate(itertools.product(*map(range, extents))):
            first = 0 if level == "block" else self.threads[0] + number * unit
            values = self.values | dict(zip(op.body.args, indices, strict=True))
            child = _Instance(level, range(first, first + unit), values)
            running[child._until_exit(op.body.ops)] = None
        while running:
            # The last goes first, which is the order that the compiler does not take.
            for child in reversed([c for c, scope in running.items() if not scope]):
                running[child] = next(child, "ended")
            running = {c: scope for c, scope in running.items() if scope != "ended"}
            scopes = set(running.values())
            if None in scopes:
                yield None
            elif scopes:
                (scope,) = scopes
                if UNITS[scope] > UNITS[self.level]:
                    yield scope
                running = dict.fromkeys(running)


def run_model(kernel, *arrays):
    """Run a kernel whose parameters are vectors, in place."""
    memories = [{(None, i): int(x) for i, x in enumerate(array)} for array in arrays]
    values = {
        p.value: memory for p, memory in zip(kernel.params, memories, strict=True)
    }
    for turn, _ in enumerate(_Instance("block", [0], values).run(kernel.body.ops)):
        assert turn < 10_000, "the model is deadlocked"
    for array, memory in zip(arrays, memories, strict=True):
        array[:] = list(memory.values())
