"""Launches, levels, barriers and pipelines."""

from cotile import ir

from .tiles import Tiles


class Threads(Tiles):
    """`block_axes` is how many of the `owners` are indices of the block."""

    def launches(self):
        b = self.b
        for _ in range(1 + self.chance(0.08)):
            grid = self.pick([1], [2], [3], [2, 2], [4])
            self.cluster = 2 if grid[0] % 2 == 0 and self.chance(0.3) else 1
            self.block_axes = len(grid)
            with (
                b.parallel("block", *grid, cluster=self.cluster) as indices,
                self.scope(owners=list(zip(indices, grid, strict=True))),
            ):
                for _ in range(1 + self.chance(0.2)):
                    self.statement(2)

    def statement(self, depth):
        kinds = [self.stage, self.stage, self.move, self.fill, self.reduce, self.apply]
        kinds += [self.accumulate, self.loops, self.product, self.product, self.product]
        kinds += [self.threads, self.threads, self.exchange]
        if len(self.owners) == self.block_axes:
            kinds += [self.pipeline] * 3 + [self.multicast] * 4 * (self.cluster > 1)
            kinds += [lambda: self.groups(depth - 1)] * 3 * bool(depth)
        if depth:
            kinds += [lambda: self.control(depth - 1)] * 3
        self.pick(*kinds)()

    def control(self, depth):
        b = self.b
        if self.chance(0.5):
            with b.scf_for(0, self.index(3) + self.pick(0, 1)) as i, self.scope([i]):
                self.statement(depth)
            return
        for branch in b.scf_if_else(self.index(3) > 0)[: self.pick(1, 2)]:
            with branch, self.scope():
                self.statement(depth)

    def groups(self, depth):
        count, level = self.pick(1, 2, 3), self.pick("group", "group4")
        with self.b.parallel(level, count) as (g,), self.scope(owners=[(g, count)]):
            self.statement(depth)

    def threads(self):
        b, shape = self.b, self.pick([5], [32], [17], [4, 8], [3, 5], [1])
        target, sums = self.target(shape), self.target([4], self.pick(ir.I32, ir.F32))
        with b.parallel("thread", *shape) as indices:
            if self.chance(0.15):
                with b.scf_if(self.condition(self.leaves(indices, shape))):
                    b.exit()
            self.compute(target, indices, shape)
            if self.chance(0.3):
                value = self.small(self.leaves(indices, shape), sums.elem)
                b.atomic(
                    self.pick("add", "sub", "min", "max"),
                    sums,
                    [indices[-1] % 4],
                    value,
                )

    def exchange(self):
        """Threads pass numbers around through shared memory."""
        b, count, elem = self.b, self.pick(4, 9, 32), self.small_type()
        groups = self.owners[self.block_axes :]
        board = b.alloc(elem, [groups[0][1] if groups else 1, count], "shared")
        board, target = (
            b.take(board, groups[0][0] if groups else 0),
            self.target([count]),
        )
        scope = "group" if groups or self.chance(0.2) else "block"
        with b.parallel("thread", count) as (t,):
            held = b.var(self.small(self.leaves([t], [count]), elem))
            with b.scf_for(0, self.pick(1, 3)) as lap:
                b.store(board, [t], b.get(held))
                b.barrier(scope)
                with b.scf_if(self.pick(t >= 0, t % 3 > 0, t < lap + 2)):
                    b.set(held, b.load(board, [(t + lap + 1) % count]))
                b.barrier(scope)
            b.store(target, [t], b.cast(b.get(held), target.elem))

    def multicast(self):
        shape, elem = self.shape(), self.small_type()
        tile = self.b.alloc(elem, shape, "shared")
        with self.scope():
            # No block can work out another's buffers, and all must come here alike.
            self.readable = []
            source = self.source(shape, elem, depth=0)
        (launch,) = self.b.kernel.body.ops[-1:]
        self.b.copy(source, tile, multicast=self.b.region is launch.body)
        self.copy(tile, self.target(shape))

    def pipeline(self):
        """A producer fills a ring of stages, which consumer groups multiply."""
        b, (m, n, k) = self.b, self.shape(2) + self.shape(1)
        stages, consumers = self.pick(1, 2, 3), self.pick(1, 1, 2)
        trips = self.pick(0, 1, stages - 1, stages, stages + 1, 2 * stages + 1)
        total, elem, _ = self.product_types()
        lhs = self.source([consumers * m, k * max(trips, 1)], elem)
        rhs = self.source([k, n], elem)
        ring = _Ring(self, stages, b.alloc(elem, [stages, consumers * m, k], "shared"))
        level, width = self.pick(("group", 32), ("group4", 128))
        with (
            b.parallel(level, 1 + consumers) as (g,),
            b.parallel("thread", width) as (t,),
        ):
            produces = b.cmp_eq(g, 0) & b.cmp_eq(t, 0) if self.chance(0.6) else g < 1

            def produce():
                with b.scf_if(produces, role=True), b.scf_for(0, trips) as step:
                    ring.put(step, b.window(lhs, [0, step * k], [consumers * m, k]))

            def consume():
                with (
                    b.scf_if(g > 0, role=True),
                    self.scope(owners=[(g - 1, consumers)]),
                ):
                    acc = b.alloc(total, [m, n], "frag")
                    b.fill(acc, 0)
                    ring.prime()
                    with b.scf_for(0, trips) as step:
                        tile = b.window(ring.take(step), [(g - 1) * m, 0], [m, k])
                        b.tile_mma(acc, tile, rhs)
                        ring.release(step)
                    b.copy(acc, self.target([m, n]), engine="mma")

            for role in self.random.sample([produce, consume], 2):
                role()


class _Ring:
    """Stages and their events, in the style of either dialect."""

    def __init__(self, writer, stages, buffers):
        self.b, self.stages, self.buffers = writer.b, stages, buffers
        self.ring, self.asynchronous = writer.chance(0.5), writer.chance(0.7)
        self.ready = self.ring or writer.chance(0.3)
        # Generations go on from one round of an outer loop to the next.
        self.ring &= self.b.region is self.b.kernel.body.ops[-1].body
        self.ready |= self.b.region is not self.b.kernel.body.ops[-1].body
        self.full, self.empty = (
            self.b.event(stages),
            self.b.event(stages, ready=self.ready),
        )

    def _index(self, step):
        return step if self.ring else step % self.stages

    def prime(self):
        if not self.ready:
            with self.b.scf_for(0, self.stages) as stage:
                self.b.trigger(self.empty, stage)

    def put(self, step, view):
        b, index = self.b, self._index(step)
        b.wait(self.empty, index, ring=self.ring)
        stage = b.take(self.buffers, step % self.stages)
        future = b.copy(view, stage, asynchronous=self.asynchronous, engine="tma")
        b.trigger(self.full, index, after=[future] * self.asynchronous, ring=self.ring)

    def take(self, step):
        self.b.wait(self.full, self._index(step), ring=self.ring)
        return self.b.take(self.buffers, step % self.stages)

    def release(self, step):
        self.b.trigger(self.empty, self._index(step), ring=self.ring)
