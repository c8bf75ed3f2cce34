"""The short path of an operator: a repeated CPU call runs none of its Python code.

That is right because an operator touches its tensors' elements only in `Call.run`, or
else says so with `Call.touches_data`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from itertools import chain
from typing import Any

from ..runtime.cpu.scripts import native_replay, write_script
from ..runtime.cpu.threads import follow_num_threads
from ..runtime.tracing import is_being_traced, untraced
from .recording import RECORDING, SCRIPTS, WATCHED, Recording, forget_scripts, watching

_MAX_SCRIPTS = 1024

follow_num_threads(lambda count: forget_scripts())


def _record(
    function: Callable[..., Any], args: tuple[object, ...], keywords: dict[str, object]
) -> tuple[object, object]:
    """The result of a call, and its script or False."""
    recording = Recording()
    with watching(RECORDING, recording):
        result = function(*args, **keywords)
    if recording.touches_data:
        return result, False
    values = (*args, *chain.from_iterable(keywords.items()))
    script = write_script(values, recording.allocations, recording.launches, result)
    return result, script or False


def with_shortcut(function: Callable[..., Any]) -> Callable[..., Any]:
    """The second call with a signature is recorded, and later ones are replayed."""
    scripts: dict[bytes, object] = {}
    SCRIPTS.append(scripts)
    is_watched = WATCHED.get

    @wraps(function)
    def operator(*args: object, **keywords: object) -> Any:
        if is_being_traced():
            return untraced(operator)(*args, **keywords)
        answer = None if is_watched() else native_replay()(scripts, args, keywords)
        if type(answer) is not bytes:
            return function(*args, **keywords) if answer is None else answer
        if scripts.get(answer) is True:
            result, scripts[answer] = _record(function, args, keywords)
            return result
        if len(scripts) >= _MAX_SCRIPTS:
            scripts.clear()
        scripts.setdefault(answer, True)
        return function(*args, **keywords)

    return operator
