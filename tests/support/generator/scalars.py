"""Element accesses, arithmetic and control flow."""

from cotile import ir

from .arrays import LARGEST
from .views import SIGNED, UNSIGNED, Views

_INTEGER_OPS = ("add", "sub", "mul", "and", "or", "xor", "min", "max", "shl", "shr")
_FLOAT_OPS = ("add", "sub", "mul", "min", "max")
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")


class Scalars(Views):
    """A *leaf* is a function that emits a small number of any type."""

    def element(self, indices, shape):
        """A leaf that reads a new view of `shape`, at `indices` or at others."""
        view = self.source(shape)
        if self.chance(0.25):
            pairs = zip(indices, shape, strict=True)
            indices = [self.pick(n - 1 - i, (i * 2 + 1) % n, i // 2) for i, n in pairs]
        return lambda: self.b.load(view, indices)

    def leaves(self, indices, shape):
        found = [self.element(indices, shape) for _ in range(self.pick(1, 2))]
        return [*found, *found, lambda: self.pick(*indices, *self.uniform) % 4]

    def value(self, leaves, elem, depth=2):
        """Floats stay whole and far below 2 ** 24, and integers may wrap."""
        b = self.b
        if not depth or self.chance(0.15):
            return b.cast(self.pick(*leaves)(), elem)
        x, y = (self.value(leaves, elem, depth - 1) for _ in range(2))
        kind = self.random.randrange(8)
        if kind == 0:
            return b.select(self.condition(leaves), x, y)
        if kind == 1:
            return b.arith(self.pick("neg", "abs"), x)
        if elem.is_float and kind == 2:
            return b.math(self.pick("floor", "ceil", "trunc", "round", "rint"), x / 2)
        if elem.is_float:
            return b.arith(self.pick(*_FLOAT_OPS), x, y)
        if kind == 2:
            return b.arith(self.pick("div", "mod"), x, y | 1)
        return b.arith(self.pick(*_INTEGER_OPS), x, y)

    def number(self, leaves):
        elem = self.pick(ir.F32, ir.F32, ir.F64, ir.F16, *SIGNED, *UNSIGNED[:4])
        return self.value(leaves, elem, self.pick(0, 1, 2, 2))

    def small(self, leaves, elem):
        whole = self.b.cast(self.number(leaves), ir.I32)
        return self.b.cast(whole % (LARGEST + 1), elem)

    def condition(self, leaves):
        elem = self.pick(ir.F32, ir.I32)
        operands = (self.value(leaves, elem, 0) for _ in range(2))
        return self.b.arith(self.pick(*_COMPARISONS), *operands)

    def compute(self, target, indices, shape):
        """Store a number at `indices`, which lie within `shape`, or perhaps do not."""
        b, leaves = self.b, self.leaves(indices, shape)
        cell = b.var(self.number(leaves))
        for _ in range(self.pick(0, 0, 1, 1, 2)):
            self.pick(self.branch, self.count, self.repeat)(cell, leaves)
        with b.scf_if(
            self.condition(leaves) if self.chance(0.2) else b.const(True, ir.I1)
        ):
            b.store(target, indices, b.cast(b.get(cell), target.elem))

    def change(self, cell, leaves):
        b, old = self.b, self.b.get(cell)
        new = self.value(leaves, old.elem, 1)
        b.set(cell, b.arith(self.pick("add", "add", "sub", "max", "min"), old, new))

    def branch(self, cell, leaves):
        for branch in self.b.scf_if_else(self.condition(leaves))[: self.pick(1, 2)]:
            with branch:
                self.change(cell, leaves)

    def count(self, cell, leaves):
        b, most = self.b, self.pick(3, 9, 20)
        stop = (
            b.min(b.index(self.small(leaves, ir.I32)) + 2, most)
            if self.chance(0.3)
            else most
        )
        with b.scf_for(b.index(self.pick(0, 0, 1)), stop, self.pick(1, 1, 2)) as k:
            leaves = [*leaves, *[self.element([k], [most])] * 3]
            if self.chance(0.3):
                with b.scf_if(self.condition(leaves)):
                    self.pick(b.break_loop, b.continue_loop)()
            self.change(cell, leaves)

    def repeat(self, cell, leaves):
        b = self.b
        left = b.var(self.small(leaves, ir.I32))
        with b.loop():
            with b.scf_if(b.get(left) < 1):
                b.break_loop()
            b.set(left, b.get(left) - 1)
            self.change(cell, leaves)
