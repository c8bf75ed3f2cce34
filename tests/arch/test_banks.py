"""Bank conflicts in LDS."""

import numpy as np
import pytest

from cotile.arch import AMD_GPUS, lds_conflicts


def runs(*starts):
    return tuple(start + i for start in starts for i in range(4))


def test_the_measured_groups_of_a_wide_read():
    def groups(arch):
        return set(AMD_GPUS[arch].lds.phases(16).groups)

    half = {runs(0, 20), runs(4, 16), runs(8, 28), runs(12, 24)}
    upper = {runs(32, 52), runs(36, 48), runs(40, 60), runs(44, 56)}
    assert groups("gfx1100") == half
    assert groups("gfx942") == half | upper
    assert groups("gfx950") == {
        runs(0, 12, 20, 24),
        runs(4, 8, 16, 28),
        runs(32, 44, 52, 56),
        runs(36, 40, 48, 60),
    }
    assert groups("gfx1201") == {runs(n, n + 4) for n in range(0, 32, 8)}


@pytest.mark.parametrize(
    ("arch", "stride", "width", "extra"),
    [
        ("gfx942", 0, 4, 0),
        ("gfx942", 2, 2, 0),
        ("gfx942", 8, 4, 2),
        ("gfx942", 128, 4, 62),
        ("gfx942", 132, 4, 0),
        ("gfx950", 128, 4, 31),
        ("gfx950", 256, 16, 60),
        ("gfx1201", 128, 8, 30),
    ],
)
def test_strided_reads(arch, stride, width, extra):
    gpu = AMD_GPUS[arch]
    assert lds_conflicts(gpu, np.arange(gpu.wave_size) * stride, width) == extra


def counted(gpu, addresses, width, write, active):
    banks, groups = gpu.lds.phases(width, write)
    extra = 0
    for group in groups:
        spans = [range(addresses[n], addresses[n] + width) for n in group if active[n]]
        words = {byte // 4 for span in spans for byte in span}
        extra += max(np.bincount([w % banks for w in words], minlength=1).max() - 1, 0)
    return extra


@pytest.mark.parametrize("gpu", AMD_GPUS.values(), ids=str)
def test_many_waves_at_once_count_as_each_alone(gpu):
    random = np.random.default_rng(0)
    for width in 1, 2, 4, 8, 12, 16:
        for write in False, True:
            addresses = random.integers(0, 200, (3, gpu.wave_size)) * width
            active = random.random(addresses.shape) < [[0], [0.5], [1]]
            expected = sum(
                counted(gpu, row, width, write, on)
                for row, on in zip(addresses, active, strict=True)
            )
            assert (
                lds_conflicts(gpu, addresses, width, write=write, active=active)
                == expected
            )
            if width != 12:
                neighbours = np.arange(gpu.wave_size) * width
                assert lds_conflicts(gpu, neighbours, width, write=write) == 0


def test_bad_input():
    with pytest.raises(ValueError, match="waves of 64"):
        lds_conflicts(AMD_GPUS["gfx942"], range(32), 4)
    with pytest.raises(ValueError, match="1 to 16 bytes"):
        lds_conflicts(AMD_GPUS["gfx942"], range(64), 32)
