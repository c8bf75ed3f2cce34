"""Chooses the inputs of the generated tests."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..config import keys
from ..config.scalars import Values, parse_number
from ..model import Case, Cases, Constraint, Field, Rule, Sample, Tensor
from .common import read_number, scalar_sample
from .rules import Names


def plain_cases(tensors: Sequence[Tensor], fields: Sequence[Field]) -> Cases:
    """The cases of an operation without mode rules."""
    values = tuple((field, field.sample) for field in fields)
    return _around(Case("everything set", tuple(tensors), values), ())


def _around(full: Case, fixed: Collection[str]) -> Cases:
    """`full`, the least that is valid, and one case for each field that may change."""
    tensors = [each for each in full.tensors if each.required or each.name in fixed]
    values = [
        (field, sample)
        for field, sample in full.values
        if field.name in fixed or not field.skippable or _is_sent_by_default(field)
    ]
    least = Case("only what is required", tuple(tensors), tuple(values))
    variants = [
        Case(f"{field.label} changed", (), ((field, field.other),), varies=True)
        for field, _ in full.values
        if field.other and field.name not in fixed
    ]
    return Cases(full, (full, least, *variants), (), ())


def _is_sent_by_default(field: Field) -> bool:
    is_sentinel = field.kind == "data_type" or field.default.endswith("::NOT_SET")
    # The schema's default comes back in place of a sentinel that it lacks.
    lacks_sentinel = field.enum is not None and not field.enum.sdk_unset
    return lacks_sentinel or (bool(field.default) and not is_sentinel)


def _bounds(constraint: Constraint) -> tuple[float | None, float | None]:
    if constraint.extent is None:
        return constraint.minimum, constraint.maximum
    tensor, dimension = constraint.extent
    return constraint.minimum, tensor.samples[0].dims[dimension]


def _clamp(number: float, constraint: Constraint) -> float:
    least, most = _bounds(constraint)
    number = number if least is None else max(number, least)
    return number if most is None else min(number, most)


def _allows(constraint: Constraint, number: float) -> bool:
    least, most = _bounds(constraint)
    return (least is None or number >= least) and (most is None or number <= most)


def _with_values(case: Case, changes: Mapping[Field, Sample]) -> Case:
    return replace(case, values=tuple((dict(case.values) | dict(changes)).items()))


@dataclass(frozen=True)
class ModeCases:
    """The cases of an operation with mode rules or scenarios."""

    names: Names
    mode: Field
    tensors: Sequence[Tensor]
    fields: Sequence[Field]
    rules: Sequence[Rule]
    governed: Collection[str]

    def build(self, scenarios: Sequence[keys.Scenario]) -> Cases:
        valid = {rule.value.c_name: self._valid(rule) for rule in self.rules}
        cases = plain_cases(self.tensors, self.fields)
        if self.mode.sample.c in valid:
            cases = _around(valid[self.mode.sample.c], {*self.governed, self.mode.name})
        others = [case for case in valid.values() if case != cases.full]
        refused = [
            case
            for rule in self.rules
            for case in self._broken(rule, valid[rule.value.c_name])
        ]
        pairs = [self._scenario(scenario, valid, cases.full) for scenario in scenarios]
        accepted = (*cases.accepted, *others)
        return Cases(cases.full, accepted, tuple(refused), tuple(filter(None, pairs)))

    def _valid(self, rule: Rule) -> Case:
        values = {
            field: field.sample
            for field in self.fields
            if field.name not in self.governed or field in rule.scalars
        }
        values[self.mode] = self.names.enum.sample(rule.value)
        for constraint in rule.constraints:
            field = constraint.field
            if field in values:
                number = _clamp(field.sample.numbers[0], constraint)
                values[field] = scalar_sample(number, field.c_type)
            elif field.nullable:
                continue
            else:
                number = parse_number(field.fbs_default or "0", field.c_type) or 0
            if not _allows(constraint, number):
                self._report_unsatisfiable(rule, field, number, field in values)
        tensors = [t for t in self.tensors if not t.nullable or t in rule.tensors]
        return Case(f"mode {rule.value.name}", tuple(tensors), tuple(values.items()))

    def _report_unsatisfiable(
        self, rule: Rule, field: Field, number: float, is_packed: bool
    ) -> None:
        message = f"no value of '{field.name}' meets this rule with the test shapes"
        hint = "widen the bounds, or the test tensor"
        if not is_packed:
            message = f"'{field.name}' is not packed here, and {number} breaks the rule"
            hint = "list it in 'serialized_scalars', or change its 'default_value'"
        self.names.findings.error("conflict", message, rule, hint)

    def _broken(self, rule: Rule, valid: Case) -> Iterator[Case]:
        for tensor in self.tensors:
            if tensor in rule.tensors:
                rest = tuple(each for each in valid.tensors if each != tensor)
                yield Case(f"{valid.name} without {tensor.name}", rest, valid.values)
            elif tensor.nullable:
                more = (*valid.tensors, tensor)
                yield Case(f"{valid.name} with {tensor.name}", more, valid.values)
        for constraint in rule.constraints:
            field = constraint.field
            for bound, step in zip(_bounds(constraint), (-1, 1), strict=True):
                if bound is None:
                    continue
                # One more than a large float is the same float.
                distance = max(1, abs(bound)) if field.c_type == "float" else 1
                number = parse_number(str(bound + step * distance), field.c_type)
                if number is not None:
                    case = _with_values(
                        valid, {field: scalar_sample(number, field.c_type)}
                    )
                    yield replace(case, name=f"{valid.name} with {field.name} {number}")

    def _scenario(
        self, scenario: keys.Scenario, valid: Mapping[str, Case], full: Case
    ) -> tuple[Case, Case] | None:
        value = self.names.value(scenario.mode)
        provided = self.names.optional_tensors(scenario.provided_optional_inputs)
        expected = self.names.optional_tensors(scenario.expected_optional_inputs)
        overrides = self._scalars(scenario.scalar_overrides)
        results = self._scalars(scenario.expected_scalar_values)
        if value is None:
            return None
        mode = {self.mode: self.names.enum.sample(value)}
        base = _with_values(valid.get(value.c_name, full), mode)
        kept = [t for t in base.tensors if not t.nullable or t.is_output]
        arriving = {t.name for t in provided if t in base.tensors}
        needed = {t.name for t in base.tensors if t not in kept and self.rules}
        if arriving != {t.name for t in expected} or not needed <= arriving:
            message = (
                f"mode {value.name} packs {sorted(needed or arriving)} in this scenario"
            )
            hint = "provide and expect exactly those optional inputs"
            self.names.findings.error("conflict", message, scenario, hint)
        packed = {
            f: sample for f, sample in overrides.items() if f in dict(base.values)
        }
        given = Case(scenario.name, (*kept, *provided), base.values)
        result = Case(scenario.name, (*kept, *expected), base.values)
        return _with_values(given, overrides), _with_values(result, packed | results)

    def _scalars(self, written: Mapping[str, Values]) -> dict[Field, Sample]:
        return {
            field: scalar_sample(
                read_number(values, field.c_type, self.names.findings), field.c_type
            )
            for name, values in written.items()
            if (field := self.names.scalar(name))
        }
