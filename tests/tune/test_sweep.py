"""Pruning, checking, surviving, confirming and resuming."""

import pickle

import numpy as np
import pytest
from support.tuning import SCALE, Dictated, favouring, vectors

import cotile
from cotile import tune
from cotile.kernels import TileSpec, UniversalGemmSpec
from cotile.tune import sweep, trials
from cotile.tune.copies import freeze, thaw


def verdicts(result, name):
    return {trial.config.get(name): trial.status for trial in result.trials}


def refusal(*args, tuner=tune.file, **options):
    with pytest.raises(cotile.Error) as caught:
        tuner(*args, **options)
    return str(caught.value)


def test_bad_candidates_lose_however_fast_they_are(scale, capsys):
    x, y = vectors()
    x.flags.writeable = y.flags.writeable = False
    space = [{"FAULT": 1}, {"FAULT": 2}, {"FAULT": 4}, {"TILE": 0}, {"TILE": 4}]
    executor = Dictated(lambda c: 1.0 if "FAULT" in c else 2.0 if c else 3.0)
    result = tune.file(scale, (x, y), space, executor=executor, fresh=True)
    found = {str(trial.config): trial for trial in result.trials}
    statuses = [found[str(config)].status for config in space]
    assert statuses == ["wrong", "wrong", "failed", "invalid", "ok"]
    assert "over a poisoned output, y[0] is nan" in found["{'FAULT': 1}"].reason
    assert "y[0] is 2.01, not 2.0" in found["{'FAULT': 2}"].reason
    assert {"TILE": 0} not in executor.tried
    assert (result.config, result.seconds, result.default_seconds) == (space[-1], 2, 3)
    assert "[6/6] TILE=4: 2.00 s" in capsys.readouterr().err


def test_it_survives_a_hang_and_a_crash(scale, tmp_path):
    x, y = vectors()
    y[:] = -1
    hung = tune.file(scale, (x, y), {"FAULT": [3]}, timeout=2, jobs=1)
    assert verdicts(hung, "FAULT") == {None: "ok", 3: "timeout"}
    assert (y == -1).all()
    path = tmp_path / "aborts.co"
    crash = SCALE.replace('assert(x.at(0) > 1e30f, "too small");', "call die();")
    path.write_text("void die() { __builtin_trap(); }\n" + crash)
    crashed = tune.file(path, (x, y), {"FAULT": [4]}, jobs=1)
    assert verdicts(crashed, "FAULT") == {None: "ok", 4: "crashed"}
    assert not crashed.config and not tune.winners()


def test_an_update_in_place_is_checked_on_the_given_values(tmp_path):
    path = tmp_path / "bump.co"
    path.write_text("""
    __co__ s32 bump(s32 [1] count, f32 [1] total) {
      assert(count.at(0) == 5, "the count was not reset");
      count.at(0) += 1;
      total.at(0) += STEP;
      return LAST;
    }""")
    args = np.array([5], np.int32), np.ones(1, np.float32)
    space = [{"STEP": 1, "LAST": 7}, {"STEP": 2, "LAST": 7}, {"STEP": 1, "LAST": 8}]
    result = tune.file(path, args, space, jobs=1)
    assert [trial.status for trial in result.trials] == ["ok", "wrong", "wrong"]
    # The file has no default, so the first configuration is stored and stands in.
    assert result.config == space[0]
    assert tune.load(path).bump(*args) == 7
    with pytest.raises(cotile.CompileError):
        tune.load(path, defines={"STEP": "nonsense"})


def test_a_reference_judges_the_default_too(scale):
    x, y = vectors()
    space = {"FAULT": [2]}
    message = refusal(scale, (x, y), space, reference={"y": 3.0 * x})
    assert "the default disagrees with the reference: y[0] is 2.0, not 3.0" in message
    idle = {"defines": {"FAULT": 1}, "reference": {"y": y}}
    assert "poisoned" in refusal(scale, (x, y), {"TILE": [4]}, **idle)
    options = {"reference": {"y": y.astype(float)}, "tolerance": 0.01, "store": False}
    assert verdicts(tune.file(scale, (x, y), space, **options), "FAULT")[2] == "ok"


def test_a_lucky_trial_does_not_displace_the_default(scale):
    def final(config, round):
        return 2.0 if not config else 3.0 if round < 2 else 1.0

    executor = Dictated(lambda config: 1.0 if config else 2.0, final)
    result = tune.file(scale, vectors(), {"TILE": [4]}, executor=executor)
    assert (result.config, result.stored, tune.winners()) == ({}, False, [])


def test_a_finalist_that_crashes_is_dropped(scale, monkeypatch):
    def run_final(job, finalists, wanted):
        unsteady = any(each.config == {"TILE": 2} for each in finalists)
        return "Aborted" if unsteady else trials.run_final(job, finalists, wanted)

    monkeypatch.setattr(sweep, "run_final", run_final)
    executor = Dictated(lambda config: config.get("TILE", 8))
    result = tune.file(scale, vectors(22), {"TILE": [2, 4]}, executor=executor)
    assert verdicts(result, "TILE") == {None: "ok", 2: "crashed", 4: "ok"}
    assert result.config == {"TILE": 4}


def test_it_resumes_and_keeps_the_winner_of_an_earlier_sweep(scale):
    def interrupt(kernel, trial, done, total):
        if trial.config == {"TILE": 4}:
            raise KeyboardInterrupt

    args, executor = vectors(21), favouring(TILE=4)
    options = {"executor": executor, "jobs": 1}
    with pytest.raises(KeyboardInterrupt):
        tune.file(scale, args, {"TILE": [4, 8, 2]}, progress=interrupt, **options)
    result = tune.file(scale, args, {"TILE": [4, 8, 2]}, **options)
    assert [trial.resumed for trial in result.trials] == [True, True, True, False]
    assert tune.file(scale, args, {"TILE": [2]}, **options).config == {"TILE": 4}
    assert executor.tried == [{}, {"TILE": 4}, {"TILE": 2}]


@pytest.mark.parametrize(
    ("space", "options", "message"),
    [
        ({"TILES": [2, 4]}, {}, "did you mean TILE?"),
        ({"UNUSED": [1]}, {}, "never uses the macro UNUSED"),
        ({"TILE": [2]}, {"defines": {"FAUT": 1}}, "never uses the macro FAUT"),
        ({"FAULT": [4, 5]}, {}, "all the values of FAULT give the same kernel"),
        ({"TILE": 4}, {}, "no list of values"),
        ({"TILE": [[4]]}, {}, "cannot be tuned over"),
        ({}, {}, "no values to try"),
        ({"TILE": range(400), "FAULT": range(400)}, {}, "160000 configurations"),
        ({"TILE": [4]}, {"jobs": 0}, "jobs is 0"),
        ({"TILE": [4]}, {"timeout": float("nan")}, "timeout is nan"),
        ({"TILE": [4]}, {"reference": {"z": 0}}, "'z' fits no output"),
        ({"TILE": [4]}, {"kernel": "other"}, "no kernel called 'other'"),
    ],
)
def test_bad_requests(scale, space, options, message):
    assert message in refusal(scale, vectors(), space, **options)


def test_bad_arguments(scale):
    x, y = vectors()
    assert "takes a sequence of 2" in refusal(scale, (x,), {"TILE": [4]})
    assert "argument-shape" in refusal(scale, (x, y[1:]), {"TILE": [4]})


def test_a_builders_spec_is_checked_under_emulation_and_never_stored():
    spec = UniversalGemmSpec(tile=TileSpec(32, 32, 16, 1, 1))
    a, b = np.random.default_rng(0).random((2, 16, 16)).astype(np.float16)
    args = a, b, np.zeros_like(a), 16, 16, 16
    options = {"emulate": True, "reference": {"C": a.astype(float) @ b.T}, "jobs": 1}
    result = tune.spec(spec, args, {"tile.tile_k": [16, 1 << 14]}, "gfx942", **options)
    assert verdicts(result, "tile.tile_k") == {None: "ok", 16: "ok", 1 << 14: "invalid"}
    assert (result.seconds, result.stored, tune.winners()) == (None, False, [])
    message = refusal(spec, args, {"tile.k": [16]}, "gfx942", tuner=tune.spec)
    assert "no field 'tile.k'" in message


def test_copies_keep_the_layout():
    whole = np.arange(60, dtype=np.float32).reshape(6, 10)
    views = [whole.T, whole[::-2, 1::3], np.broadcast_to(whole[0], (4, 10)), whole[:0]]
    copies = thaw(pickle.loads(pickle.dumps(freeze(views))))
    for view, copy in zip(views, copies, strict=True):
        assert copy.dtype == view.dtype
        np.testing.assert_array_equal(copy, view)
        assert not np.shares_memory(copy, whole)
        if view.size:
            assert copy.strides == view.strides
            assert (copy.ctypes.data - view.ctypes.data) % 64 == 0
