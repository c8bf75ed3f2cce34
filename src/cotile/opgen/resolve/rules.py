"""Resolves `mode_rules`: the tensors and scalars that each mode needs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..config import keys
from ..findings import Findings
from ..model import Constraint, Enumerator, Field, Rule, Tensor
from .common import read_number
from .enums import enumerators_by_name


def find_mode(
    config: keys.OperationKeys, fields: Sequence[Field], findings: Findings
) -> Field | None:
    """The field that rules and scenarios speak of, if the config has any."""
    if not config.mode_rules and not config.mode_integration_scenarios:
        return None
    where = config.at(
        "mode_rules" if config.mode_rules else "mode_integration_scenarios"
    )
    modes = [field for field in fields if field.enum and field.enum.values]
    if len(modes) != 1:
        message = f"this needs one mode field with an 'enum_def', not {len(modes)}"
        findings.error("conflict", message, where, "remove it, or define that field")
        return None
    if config.mode_rules and config.data_fields_helper:
        message = "'mode_rules' cannot govern what 'data_fields_helper' packs"
        findings.error("conflict", message, where, "remove one of the two")
    return modes[0]


class Names:
    """Looks up what rules and scenarios refer to."""

    def __init__(
        self,
        mode: Field,
        tensors: Sequence[Tensor],
        fields: Sequence[Field],
        findings: Findings,
    ) -> None:
        assert mode.enum is not None
        self.enum = mode.enum
        self.findings = findings
        singles = [tensor for tensor in tensors if not tensor.is_array]
        self.tensors = {each.port: each for each in singles}
        self.tensors |= {each.name: each for each in singles}
        self._scalars = {
            field.name: field for field in fields if field.kind == "scalar"
        }

    def value(self, name: str) -> Enumerator | None:
        known = enumerators_by_name(self.enum)
        return self.findings.look_up(name, known, f"a value of {self.enum.name}")

    def optional_tensors(self, names: Iterable[str]) -> tuple[Tensor, ...]:
        known = {name: each for name, each in self.tensors.items() if each.nullable}
        found = [
            self.findings.look_up(name, known, "an optional tensor") for name in names
        ]
        return tuple(dict.fromkeys(filter(None, found)))

    def scalar(self, name: str) -> Field | None:
        return self.findings.look_up(name, self._scalars, "a scalar field")


def resolve_rules(config: keys.OperationKeys, names: Names) -> tuple[Rule, ...]:
    rules = tuple(
        filter(None, (_rule(written, names) for written in config.mode_rules))
    )
    names.findings.require_unique(
        "the mode", [(rule.value.name, rule) for rule in rules]
    )
    ruled = {rule.value for rule in rules}
    missing = [value.name for value in names.enum.values if value not in ruled]
    if missing and rules and len(rules) == len(config.mode_rules):
        message = f"no rule covers {', '.join(missing)}"
        hint = f"add '- mode: {missing[0]}'"
        names.findings.error("missing-key", message, config.at("mode_rules"), hint)
    return rules


def find_gates(
    rules: Sequence[Rule], tensors: Sequence[Tensor]
) -> dict[str, tuple[Enumerator, ...]]:
    """For each governed tensor and scalar, by name, the modes that pack it."""
    governed: list[Tensor | Field] = [
        each for each in tensors if rules and each.nullable
    ]
    for rule in rules:
        governed += [*rule.scalars, *(each.field for each in rule.constraints)]
    return {
        item.name: tuple(r.value for r in rules if item in (*r.tensors, *r.scalars))
        for item in governed
    }


def _rule(written: keys.ModeRule, names: Names) -> Rule | None:
    value = names.value(written.mode)
    tensors = names.optional_tensors(written.required_optional_tensors)
    scalars = tuple(filter(None, map(names.scalar, written.serialized_scalars)))
    constraints = [
        _constraint(field, bounds, tensors, names)
        for name, bounds in written.scalar_constraints.items()
        if (field := names.scalar(name))
    ]
    if value is None:
        return None
    return Rule(value, tensors, scalars, tuple(constraints), written.location)


def _constraint(
    field: Field, bounds: keys.ScalarConstraint, present: Sequence[Tensor], names: Names
) -> Constraint:
    findings = names.findings
    if (bounds.equals is None) == (bounds.minimum is None and bounds.maximum is None):
        message = "a constraint takes either 'equals', or 'minimum' and 'maximum'"
        findings.error("conflict", message, bounds, "keep one of the two forms")
    least, most = bounds.minimum, bounds.maximum
    if bounds.equals is not None:
        least = most = bounds.equals
    minimum = None if least is None else read_number(least, field.c_type, findings)
    if not isinstance(most, keys.Extent):
        maximum = None if most is None else read_number(most, field.c_type, findings)
        return Constraint(field, minimum, maximum, None)
    known = {
        name: tensor
        for name, tensor in names.tensors.items()
        if tensor.required or tensor in present
    }
    tensor = findings.look_up(most.tensor, known, "a tensor that this mode has")
    if tensor and not 0 <= most.dimension < len(tensor.samples[0].dims):
        dims = list(tensor.samples[0].dims)
        message = (
            f"'{tensor.name}' has the test shape {dims}: no dimension {most.dimension}"
        )
        findings.error("bad-value", message, most.at("dimension"), "count from 0")
        tensor = None
    return Constraint(
        field, minimum, None, (tensor, most.dimension) if tensor else None
    )
