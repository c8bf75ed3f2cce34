"""Kernels check what their operators would, since an export's caller has none."""

import numpy as np
import pytest
from support.library import assert_close, normal

import cotile
from cotile import LaunchError, kernels

LARGEST = 2**63 - 1


def compiled(build, spec):
    (kernel,) = cotile.compile(build(spec, "cpu"))
    return kernel


def test_attention_takes_any_large_window_and_no_misfit():
    spec = kernels.AttentionSpec(head_size=8, mask="i1", rows=4)
    attend = compiled(kernels.build_attention, spec)
    q, k, o = normal(1, 1, 4, 8), normal(1, 1, 2, 8, seed=1), normal(1, 1, 4, 8)
    mask = np.ones((1, 1, 4, 2), bool)
    attend(q, k, k, o, mask, 1.0, LARGEST, LARGEST, True)
    weights = np.exp(q[0, 0].astype(float) @ k[0, 0].T)
    assert_close(o[0, 0], weights / weights.sum(1, keepdims=True) @ k[0, 0])
    with pytest.raises(LaunchError, match="count keys"):
        attend(q, k, k, o, mask, 1.0, -1, 0, False)
    with pytest.raises(LaunchError, match="extents of mask"):
        attend(q, k, k, o, mask[:, :, :3], 1.0, 9, 9, False)


@pytest.mark.parametrize("channels_last", [False, True])
def test_batch_statistics_need_whole_images(channels_last):
    spec = kernels.BatchStatisticsSpec(channels_last=channels_last)
    measure = compiled(kernels.build_batch_statistics, spec)
    with pytest.raises(LaunchError, match="each of the C channels"):
        measure(normal(4, 4), normal(3), normal(3), 1e-5)
