"""Storing winners, and using them."""

import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
from support.library import normal
from support.tuning import SCALE, favouring, vectors

import cotile
from cotile import ops, tune
from cotile.kernels import MatmulSpec
from cotile.ops import dispatch
from cotile.runtime import winners


def scale_ir(path, tile):
    return cotile.load(path, defines={"TILE": tile}).scale.ir


@pytest.fixture(scope="module")
def known():
    return []


@pytest.fixture
def winner(scale, known):
    """TILE=4 has won for 20 elements."""
    if not known:
        tune.file(
            scale, vectors(), {"TILE": [4]}, executor=favouring(TILE=4), fresh=True
        )
        known += tune.winners()
    winners.write(*known)
    return known[0]


def test_a_winner_serves_its_class_of_shapes_and_its_thread_count(scale, winner):
    kernel = pickle.loads(pickle.dumps(tune.load(scale))).scale
    tiles = {17: 4, 32: 4, 16: 8, 33: 8}
    for n, tile in tiles.items():
        x, y = vectors(n)
        assert kernel.choose((x, y)).ir == scale_ir(scale, tile)
        y[:] = 0
        kernel(x, y=y)
        assert (y == 2 * x).all()
    exact = tune.load(scale, exact=True).scale
    assert [exact.choose(vectors(n)).ir == kernel.ir for n in (20, 21)] == [False, True]
    threads = cotile.get_num_threads()
    try:
        cotile.set_num_threads(threads + 1)
        assert kernel.choose(vectors(32)).ir == kernel.ir
    finally:
        cotile.set_num_threads(threads)


def test_a_winner_follows_a_copy_but_not_an_edit(winner, tmp_path):
    path = tmp_path / "scale.co"
    path.write_text(SCALE)
    assert tune.load(path).scale.choose(vectors()).ir == scale_ir(path, 4)
    path.write_text(SCALE.replace("2.0f", "3.0f"))
    with pytest.warns(cotile.KernelWarning, match="has changed since it was tuned"):
        assert type(tune.load(path).scale) is cotile.Kernel
    winners.write(replace(winner, source="another file of this name"))
    assert winner in tune.winners()


def test_numpy_integers_have_the_class_of_ints():
    sizes = winners.sizes_of((np.ones((3, 8, 0)), np.int32(100), True, 0.5, None))
    assert winners.spell_sizes(sizes, rounded=True) == "4x8x0 128 1 - -"


def test_a_winner_that_no_longer_builds_falls_back(scale, winner):
    winners.write(replace(winner, config={"TILE": 0}))
    x, y = vectors()
    y[:] = 0
    with pytest.warns(cotile.KernelWarning, match="no longer builds"):
        tune.load(scale).scale(x, y)
    assert (y == 2 * x).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "has format 2, and this cotile reads 1"),
        ({"config": [4]}, "damaged"),
        ({"seconds": 0}, "damaged"),
        (None, "damaged"),
    ],
)
def test_a_file_that_cannot_be_read_is_reported_and_kept(
    scale, winner, change, message
):
    text = winner.path.read_text()
    text = json.dumps(json.loads(text) | change) if change else text[:40]
    winner.path.write_text(text)
    with pytest.warns(cotile.KernelWarning, match=message):
        assert type(tune.load(scale).scale) is cotile.Kernel
        tune.forget(tune.winners())
    for attempt in (
        lambda: tune.file(scale, vectors(), {"TILE": [4]}),
        lambda: tune.forget([winner]),
        lambda: winners.write(winner),
    ):
        with pytest.raises(cotile.Error, match=message):
            attempt()
    assert winner.path.read_text() == text


def test_version_1_is_found_under_its_name(store):
    store.mkdir()
    machine = {"device": "A CPU", "code": "avx2", "threads": 4}
    record = {"version": 1, "kernel": "MatmulSpec()", "source": "", "machine": machine}
    record |= {"shape_class": "8x8", "shapes": "7x8", "config": {"tile_m": 96}}
    record |= {"seconds": 1.0, "default_seconds": 2.0}
    (store / "ee35eefc2b3674b3a7fa-3674244a3ecbdbb10ac6.json").write_text(
        json.dumps(record)
    )
    assert list(map(winners.to_record, tune.winners())) == [record]


def test_a_folder_that_cannot_be_written_is_refused_at_once(scale, store):
    store.touch()
    with pytest.raises(cotile.Error, match="COTILE_TUNING_DIR"):
        tune.file(scale, vectors(), {"TILE": [4]})
    assert tune.winners() == []


def test_an_operator_takes_up_its_winner_and_drops_it(monkeypatch):
    launched, build = [], dispatch.compiled
    monkeypatch.setattr(
        dispatch, "compiled", lambda *key: launched.append(key[0]) or build(*key)
    )
    a, b, out = normal(40, 8), normal(8, 24), np.zeros((40, 24), np.float32)
    for _ in range(5):
        ops.matmul(a, b)
    (spec,) = launched
    options = {"space": {"tile_n": [16]}, "executor": favouring(tile_n=16)}
    (result,) = tune.calls(ops.matmul, (a, b), {"out": out}, **options)
    assert result.stored and not out.any()
    np.testing.assert_allclose(ops.matmul(a, b), a.astype(float) @ b, atol=1e-5)
    assert launched[-1] == replace(spec, tile_n=16) == tune.best(spec, (a, b, out))
    (stored,) = tune.winners()

    winners.write(replace(stored, config={"retired_tile": 16}))
    with pytest.warns(cotile.KernelWarning, match="no field 'retired_tile'"):
        assert tune.best(spec, (a, b, out)) == spec
    tune.forget([stored])
    ops.matmul(a, b)
    assert launched[-1] == spec
    assert tune.best(MatmulSpec("f16"), (a, b, out)) == MatmulSpec("f16")
    with pytest.raises(cotile.Error, match="has the tile 'tile_q'"):
        tune.calls(ops.matmul, (a, b), space={"tile_q": [16]})
    with pytest.raises(cotile.Error, match="launched no kernel"):
        tune.calls(np.matmul, (a, b))


def test_a_bench_counts_the_work_of_the_winner(tmp_path):
    path = tmp_path / "scale.co"
    factor = "(TILE == 4 ? 2.0f : 2.0f + 0 * x.at(0))"
    path.write_text(SCALE.replace("2.0f", factor))
    tune.file(path, vectors(), {"TILE": [4]}, executor=favouring(TILE=4))
    kernels = cotile.load(path).scale, tune.load(path).scale
    assert [tune.bench(kernel, vectors()).flops for kernel in kernels] == [60, 20]
