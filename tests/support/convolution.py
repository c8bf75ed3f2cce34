"""Convolution in float64."""

import numpy as np


def _pair(option):
    return tuple(option) if isinstance(option, tuple | list) else (option, option)


def conv2d(x, w, bias=None, stride=1, padding=0, dilation=1, groups=1):
    """The padding is numeric, and may be (before, after) for each axis."""
    x, w = (np.asarray(tensor, np.float64) for tensor in (x, w))
    (step_h, step_w), (gap_h, gap_w) = _pair(stride), _pair(dilation)
    x = np.pad(x, [(0, 0), (0, 0), *map(_pair, _pair(padding))])
    filters, depth, rows, columns = w.shape
    reach = (rows - 1) * gap_h + 1, (columns - 1) * gap_w + 1
    windows = np.lib.stride_tricks.sliding_window_view(x, reach, (2, 3))
    windows = windows[:, :, ::step_h, ::step_w, ::gap_h, ::gap_w]
    with np.errstate(invalid="ignore"):
        y = np.einsum(
            "ngchwrs,gkcrs->ngkhw",
            windows.reshape(len(x), groups, depth, *windows.shape[2:]),
            w.reshape(groups, filters // groups, depth, rows, columns),
        ).reshape(len(x), filters, *windows.shape[2:4])
    return y if bias is None else y + np.asarray(bias, np.float64)[:, None, None]


def channels_last(array):
    return array.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2)
