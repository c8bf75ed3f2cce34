"""The tuner's winners that an export takes, when it is asked to."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

from ..diagnostics import Diagnostic, KernelWarning
from ..runtime.machine import this_machine
from ..runtime.winners import Config, Winner, stored
from .subjects import Subject, bad_option
from .variants import Variant


def _winner_for(variant: Variant, winners: Sequence[Winner]) -> Config:
    """Those of this machine and thread count come before any other's."""
    found = [each for each in winners if each.machine.code == variant.name]
    if variant.vendor is None:
        here = this_machine("cpu", variant.name)
        found = [each for each in found if each.machine == here] or found
    if any(each.config != found[0].config for each in found):
        choices = "; ".join(f"'{each.shape_class}' on {each.machine}" for each in found)
        message = f"{found[0].kernel} has different winners: {choices}"
        hint = (
            "name one class of shapes with --tuned-for, or `cotile tune --forget` some"
        )
        raise bad_option(message, hint)
    return found[0].config if found else {}


def winning_configs(
    subject: Subject, variants: Sequence[Variant], shape_class: str | None
) -> list[Config]:
    """One for each variant. A variant that has not been tuned keeps its defaults."""
    shape_class = shape_class or subject.shape_class
    winners = [
        each
        for each in stored(subject.origin)
        if each.source == subject.digest and shape_class in (None, each.shape_class)
    ]
    names = [variant.name for variant in variants]
    if all(each.machine.code not in names for each in winners):
        shapes = f" and the shapes '{shape_class}'" if shape_class else ""
        message = f"{subject.name} has no stored winner for {', '.join(names)}{shapes}"
        hint = "the defaults are exported; see `cotile tune --list`"
        found = Diagnostic("no-winner", message, hint=hint, severity="warning")
        warnings.warn(KernelWarning(found), stacklevel=3)
    return [_winner_for(variant, winners) for variant in variants]
