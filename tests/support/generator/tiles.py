"""Collectives, in code of a block or of a group."""

from contextlib import ExitStack

from cotile import ir

from .arrays import LARGEST
from .scalars import Scalars
from .views import FLOATS


class Tiles(Scalars):
    def buffer(self, elem, shape):
        """A buffer of the block, or of the group that runs here."""
        b, groups = self.b, self.owners[self.block_axes :]
        if self.chance(0.25):
            return b.alloc(elem, shape, "local")
        if not groups:
            return b.alloc(elem, shape, "shared")
        ((index, extent),) = groups
        return b.take(b.alloc(elem, [extent, *shape], "shared"), index)

    def copy(self, source, target):
        future = self.b.copy(source, target, asynchronous=self.chance(0.2))
        if future is not None:
            self.b.await_future(future)

    def staged(self, shape, elem):
        """A buffer that holds small numbers."""
        b, buffer, kind = self.b, self.buffer(elem, shape), self.random.randrange(6)
        if kind < 2:
            b.fill(buffer, self.random.randint(-LARGEST, LARGEST))
        if kind == 1:
            self.copy(self.source(shape), self.window(buffer, shape, dynamic=True))
        elif kind == 2:
            with b.apply(*shape) as indices:
                b.store(buffer, indices, self.small(self.leaves(indices, shape), elem))
        elif kind:
            self.copy(self.source(shape, self.pick(elem, elem, None)), buffer)
        return buffer

    def stage(self):
        elem, shape = self.small_type(), self.shape()
        self.readable.append(self.staged(shape, elem))
        self.copy(self.source(shape, elem), self.target(shape))

    def move(self):
        shape = self.shape()
        source, target = self.source(shape), self.target(shape)
        if self.chance(0.3):
            source = self.window(source, shape, dynamic=True)
        self.copy(source, target)

    def fill(self):
        target = self.target(self.shape())
        self.b.fill(target, self.b.cast(self.index(9), target.elem))

    def reduce(self):
        shape = self.shape(self.pick(2, 2, 3))
        source, axis = (
            self.source(shape, self.small_type()),
            self.random.randrange(len(shape)),
        )
        elem = (
            self.pick(ir.F32, ir.F32, ir.F16, ir.F64)
            if source.elem.is_float
            else ir.I32
        )
        target = self.target(shape[:axis] + shape[axis + 1 :], elem)
        self.b.reduce(self.pick("add", "max", "min"), target, source, axis)

    def apply(self):
        shape = self.shape()
        target = self.target(shape)
        with self.b.apply(*shape) as indices:
            self.compute(target, indices, shape)

    def accumulate(self):
        """An `apply` whose elements depend on each other."""
        b, shape = self.b, self.shape(2)
        axis, elem = self.pick(0, 1), self.pick(ir.F32, ir.I32)
        totals, target = self.staged([shape[axis]], elem), self.target([shape[axis]])
        with b.apply(*shape) as indices:
            at = [indices[axis]]
            other = [(at[0] + 1) % shape[axis]] if self.chance(0.3) else at
            new = b.load(totals, other) + self.small(self.leaves(indices, shape), elem)
            b.store(totals, at, new)
        self.copy(totals, target)

    def loops(self):
        shape = self.shape()
        target = self.target(shape)
        with ExitStack() as nest:
            # Every element of a loop is simulated by itself, so keep them few.
            counts = [min(n, 40 if len(shape) == 1 else 19) for n in shape]
            counts[:-1] = [min(n, 3) for n in counts[:-1]]
            indices = [nest.enter_context(self.b.scf_for(0, n)) for n in counts]
            self.compute(target, indices, shape)

    def product_types(self):
        """The types of an accumulator and of its two operands."""
        if self.chance(0.2):
            return ir.I32, self.pick(ir.I8, ir.I4, ir.I16), self.pick(ir.I8, ir.I32)
        elem = self.pick(*FLOATS)
        acc = ir.F64 if elem is ir.F64 else self.pick(ir.F32, ir.F32, ir.F32, ir.F16)
        return acc, elem, elem if self.chance(0.8) else self.pick(ir.F32, ir.F16)

    def operand(self, view):
        """`view` itself, or a copy of it in a buffer or a fragment."""
        b, shape, kind = self.b, list(view.tensor.shape), self.random.randrange(5)
        if kind < 2:
            return view
        if kind == 2:
            fragment = b.alloc(view.elem, shape, "frag")
            b.copy(view, fragment, engine="mma")
            return fragment
        buffer = self.buffer(view.elem, shape)
        self.copy(view, buffer)
        return buffer

    def product(self):
        b, (m, n, k), sparse = self.b, self.shape(2) + self.shape(1), self.chance(0.25)
        meta_type = self.pick(ir.U8, ir.U16, ir.U32)
        k = 8 * meta_type.size * self.pick(1, 1, 2) if sparse else k
        kept, trips = k // 2 if sparse else k, self.pick(1, 2, 3)
        (total, left, right), flip = self.product_types(), self.chance(0.4)
        lhs, target = self.source([m, kept * trips], left), self.target([m, n])
        rhs = self.source([n, k * trips] if flip else [k * trips, n], right)
        words = k // (8 * meta_type.size)
        meta = self.parameter("meta", meta_type, [m, words * trips]) if sparse else None
        acc = b.alloc(total, [m, n], "frag")
        if self.chance(0.2):
            b.copy(self.source([m, n], total), acc, engine="mma")
        else:
            b.fill(acc, self.pick(0, 0, 0, 1))
        with b.scf_for(0, self.pick(trips, trips, self.index(trips + 1))) as step:
            x = self.operand(b.window(lhs, [0, step * kept], [m, kept]))
            offsets, extents = (
                ([0, step * k], [n, k]) if flip else ([step * k, 0], [k, n])
            )
            y = self.operand(b.window(rhs, offsets, extents))
            pattern = b.window(meta, [0, step * words], [m, words]) if sparse else None
            y = b.permute(y, 1, 0) if flip else y
            future = b.tile_mma(acc, x, y, pattern, asynchronous=self.chance(0.15))
            if future is not None:
                b.await_future(future)
        if self.chance(0.25):
            with b.apply(m, n) as at:
                b.store(
                    acc,
                    at,
                    b.load(acc, at) + self.small(self.leaves(at, [m, n]), total),
                )
        b.copy(acc, target, engine="mma")
