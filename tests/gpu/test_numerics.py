"""The numerical contract on GPUs: on the emulators, and on a GPU if there is one."""

from functools import partial

import numpy as np
import pytest
from support.gpus import PLACES
from support.numbers import assert_same, operands, samples, ulps

import cotile
from cotile import ir
from cotile.ir import BF16, F16, F32, F64, IRBuilder
from cotile.ir.arithmetic import convert, dtype_of, evaluate
from cotile.ir.ops.tile import ATOMICS

THREADS = 1024
FP8 = (ir.FP8E4M3, ir.BF8E5M2, ir.FP8E4M3FNUZ, ir.BF8E5M2FNUZ)
NARROW = (F16, BF16, ir.TF32, *FP8, ir.FP4E2M1)
# Each converts by other instructions: none, FNUZ, OCP with bf16, and OCP in wave32.
AMD = [
    pytest.param({"target": chip, "emulate": True}, id=chip)
    for chip in ("gfx90a", "gfx942", "gfx950", "gfx1201")
]


def run(place, computes, type, *inputs):
    """The result of each `compute(b, *elements)` on arrays of `type`."""
    b = IRBuilder("each")
    xs = [b.tensor(f"x{n}", type, ["N"]) for n in range(len(inputs))]
    with (
        b.parallel("block", b.cdiv(b.size("N"), THREADS)) as (block,),
        b.parallel("thread", THREADS) as (thread,),
        b.scf_if((i := block * THREADS + thread) < b.size("N")),
    ):
        values = [compute(b, *(b.load(x, [i]) for x in xs)) for compute in computes]
        for n, value in enumerate(values):
            with b.inside(b.kernel.body):
                out = b.tensor(f"out{n}", value.elem, [""])
            b.store(out, [i], value)
    outputs = [np.empty(len(inputs[0]), dtype_of(value.elem)) for value in values]
    cotile.compile(b.kernel, **place).each(*inputs, *outputs)
    return outputs


@pytest.mark.parametrize("place", [*PLACES, *AMD])
def test_conversions_round_and_overflow_as_on_every_target(place):
    x, targets = samples(F32), (*NARROW, ir.I8, ir.I32, ir.U64)
    casts = [partial(IRBuilder.cast, elem=target) for target in targets]
    for target, actual in zip(targets, run(place, casts, F32, x), strict=True):
        assert_same(actual, convert(x, F32, target), x, what=target)
    for source in (F16, BF16, *FP8):
        x = samples(source)[:: 5 if source.size > 1 else 1]
        (actual,) = run(place, [partial(IRBuilder.cast, elem=F32)], source, x)
        assert_same(actual, convert(x, source, F32), x, what=source)


@pytest.mark.parametrize("place", AMD[1:3])
@pytest.mark.parametrize("width", [1, 3, 8])
def test_vectors_convert_as_their_lanes_do(place, width):
    def emit(b, x, type):
        lanes = b.vec_pack([x * 2.0**-n for n in range(width)], F32)
        back = b.cast(b.cast(lanes, type), F32)
        return [b.vec_extract(back, n) for n in range(width)]

    x = operands(F32, 1, 2000)[0]
    cases = [(type, n) for type in (BF16, *FP8) for n in range(width)]
    computes = [lambda b, x, t=t, n=n: emit(b, x, t)[n] for t, n in cases]
    for (type, n), actual in zip(cases, run(place, computes, F32, x), strict=True):
        narrow = convert(x * np.float32(2.0**-n), F32, type)
        assert_same(actual, convert(narrow, type, F32), x, what=(type, n))


@pytest.mark.parametrize("type", [F16, BF16, ir.I8, ir.I32, ir.U64], ids=str)
def test_operators_are_exact_on_amd(type):
    xs = operands(type, 3, 500)
    arities = dict.fromkeys(("add", "sub", "mul"), 2)
    arities |= {"fma": 3} if type.is_float else {"shl": 2, "shr": 2}
    computes = [lambda b, *v, f=f, n=n: b.arith(f, *v[:n]) for f, n in arities.items()]
    results = run(AMD[1].values[0], computes, type, *xs)
    for (name, n), actual in zip(arities.items(), results, strict=True):
        assert_same(actual, evaluate(name, type, *xs[:n]), *xs, what=name)


@pytest.mark.parametrize("place", [*PLACES[1:], AMD[-1]])
@pytest.mark.parametrize("type", [F32, F64, F16], ids=str)
def test_extremes_and_remainders_are_exact(place, type):
    x, y = operands(type, 2, 300)
    names = "min", "max", "mod", "div"
    computes = [lambda b, *xs, name=name: b.arith(name, *xs) for name in names]
    for name, actual in zip(names, run(place, computes, type, x, y), strict=True):
        assert_same(actual, evaluate(name, type, x, y), x, y, what=name)


@pytest.mark.parametrize("place", [*PLACES[1:], AMD[-1]])
def test_functions_are_within_their_limits(place):
    rng = np.random.default_rng(4)
    x = np.concatenate([operands(F32, 1, 2000)[0], rng.uniform(-150, 130, 3000)])
    x = np.float32([*x, 88.72283, 88.72284, -103.97, -103.98, 127.99999, 0.49999997])
    limits = {"exp": 3, "exp2": 2.5, "rsqrt": 2.5, "sigmoid": 5, "softplus": 5}
    limits |= {"round": 0, "sin": 2, "log": 2, "log2": 2, "gelu": 5}
    computes = [lambda b, x, fn=fn: b.math(fn, x) for fn in limits]
    for fn, actual in zip(limits, run(place, computes, F32, x), strict=True):
        error = ulps(actual, evaluate(fn, F64, x.astype(float)))
        assert error.max() <= limits[fn], (fn, x[error.argmax()])
    names, x = ("exp", "log", "sin", "erf", "atan"), operands(F64, 1, 500)[0]
    computes = [lambda b, x, fn=fn: b.math(fn, x) for fn in names]
    for fn, actual in zip(names, run(place, computes, F64, x), strict=True):
        np.testing.assert_allclose(actual, evaluate(fn, F64, x), 1e-15, 1e-320)


def updates(type):
    """Thread `t` applies each kind of update to its own element of that kind's row."""
    bitwise = () if type.is_integer else ("and", "or", "xor")
    kinds = [kind for kind in ATOMICS if kind not in bitwise]
    b = IRBuilder("update")
    x, old = (b.tensor(name, type, [len(kinds), 256]) for name in ("x", "old"))
    values, total = b.tensor("values", type, [256]), b.tensor("total", type, [1])
    with b.parallel("block", 1), b.parallel("thread", 256) as (t,):
        value = b.load(values, [t])
        for row, kind in enumerate(kinds):
            compare = b.const(1, type) if kind == "cas" else None
            b.store(old, [row, t], b.atomic(kind, x, [row, t], value, compare))
        with b.scf_if(t < 8):
            b.atomic("add", total, [0], b.const(1, type))
    return b.kernel, len(kinds)


@pytest.mark.parametrize("place", [*PLACES[1:], AMD[-1]])
@pytest.mark.parametrize(
    "type", [ir.I8, ir.U16, ir.I32, ir.U64, F16, BF16, F32], ids=str
)
def test_atomics_agree_with_the_cpus(place, type):
    kernel, rows = updates(type)
    start, values = (column[:256].copy() for column in operands(type, 2))
    if type is F32:
        start[-3:], values[-3:] = [1e-40, 1e-40, 2e-38], [0, 1e-41, -1.9e-38]
    results = []
    for options in (place, {}):
        x, total = np.stack([start] * rows), np.zeros(1, start.dtype)
        old = np.empty_like(x)
        cotile.compile(kernel, **options).update(x, old, values, total)
        results.append(np.concatenate([x.ravel(), old.ravel(), total]))
    assert_same(*results)
