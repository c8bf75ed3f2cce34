"""Small arguments of the wrong kind, as when one is in another's place."""

import numpy as np
import pytest

from cotile import LaunchError, ops

X, V, Q = np.ones((3, 4), "f"), np.ones(4, "f"), np.ones((1, 1, 2, 4), "f")


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: ops.batch_norm(X, V, V, V, V, 1e-5), "'training' is of type float"),
        (lambda: ops.sum(X, 0, 1), "'keepdim' is of type int"),
        (lambda: ops.argmax(X, 0, V), "'keepdim' is of type ndarray"),
        (lambda: ops.prod(X, skip_zeros="no"), "'skip_zeros' is of type str"),
        (lambda: ops.attention(Q, Q, Q, return_stats=V), "'return_stats' is of type"),
        (lambda: ops.attention(Q, Q, Q, scale=10**400), "'scale' is 1000"),
        (lambda: ops.avg_pool2d(Q, 1, 1, 0, 2), "'ceil_mode' is of type int"),
        (lambda: ops.avg_pool2d(Q, 1, count_include_pad=4), "'count_include_pad'"),
        (lambda: ops.conv2d(Q, Q, flip=(2, 3)), "'flip' is of type tuple"),
        (lambda: ops.linear(X, X, None, V), "there is no activation"),
        (lambda: ops.batch_norm(X, V, V, activation=V), "there is no activation"),
        (lambda: ops.rms_norm(X, eps=10**400), "eps is 1000"),
        (lambda: ops.layer_norm(X, normalized_shape=X), "does not end in"),
    ],
)
def test_refusals(attempt, message):
    with pytest.raises(LaunchError, match=message):
        attempt()
    assert (V == 1).all()
