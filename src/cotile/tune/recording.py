"""Finding the kernels that a function launches through `cotile.ops`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from typing import Any

import numpy as np

from ..kernels.spec import SourceSpec
from ..ops.dispatch import LISTENER, Place
from ..ops.recording import watching
from ..runtime.tensors.memory import Unusable, element_type
from ..runtime.tensors.pytorch import is_torch
from .copies import Snapshot, is_tensor


def _copy(value: Any) -> Any:
    if type(value) is np.ndarray:
        with suppress(Unusable):
            element_type(value.dtype)
            return Snapshot.of(value).restore()
    if type(value) in (list, tuple):
        return type(value)(map(_copy, value))
    if type(value) is dict:
        return {name: _copy(item) for name, item in value.items()}
    if is_torch(value):
        return deepcopy(value.detach())
    return deepcopy(value) if is_tensor(value) else value


def copy_call(
    args: Sequence[object], kwargs: Mapping[str, object] | None
) -> tuple[list[Any], dict[str, Any]]:
    """The tensors among the arguments, and in their lists and dicts, are copies."""
    return _copy(list(args)), _copy(dict(kwargs or {}))


@contextmanager
def listening(
    listener: Callable[[SourceSpec, Place, Sequence[object]], None],
) -> Iterator[None]:
    with watching(LISTENER, listener):
        yield
