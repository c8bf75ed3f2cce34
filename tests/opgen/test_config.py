"""Reading and checking configs."""

import json
import re

import jsonschema
import pytest
import yaml
from support.opgen import (
    CONFIGS,
    EMBEDDING_BAG,
    EVERY_TYPE,
    SOFTCAP,
    contents,
    opgen,
    variant,
)

from cotile.diagnostics import Error
from cotile.opgen.config import load_config
from cotile.opgen.findings import Findings
from cotile.opgen.outputs import files_of
from cotile.opgen.pieces import Block, pieces_of
from cotile.opgen.project import load_operations
from cotile.opgen.spelling import comment_text, string_literal

# The config, what is replaced by what, the code, and words of the diagnostic.
FAULTS = [
    (
        SOFTCAP,
        "default_value:",
        "defualt_value:",
        "unknown-key",
        "mean 'default_value'",
    ),
    (SOFTCAP, "class_name:", "clas_name:", "unknown-key", "mean 'class_name'"),
    (
        SOFTCAP,
        "default_value: 30",
        "frontend_getter_returns_optional: true",
        "unknown-key",
        "'fbs_optional'",
    ),
    (SOFTCAP, "scalar_float", "scalar_flaot", "unresolved-name", "mean 'scalar_float'"),
    (SOFTCAP, "format: 1", "format: 2", "unresolved-name", "choose from 1"),
    (SOFTCAP, "inputs: [x]", "inputs: x", "wrong-type", "takes a list"),
    (SOFTCAP, "y: 2 }", "y: two }", "wrong-type", "64-bit integer"),
    (SOFTCAP, "y: 2 }", "y: 9223372036854775808 }", "wrong-type", "64-bit integer"),
    (SOFTCAP, "default_value: 30", "required: maybe", "wrong-type", "true or false"),
    (SOFTCAP, "default_value: 30", "test_value: 1e39", "wrong-type", "type float"),
    (SOFTCAP, "default_value: 30", "default_value: 1,5", "wrong-type", "type float"),
    (SOFTCAP, "value: 30", "value: .inf", "wrong-type", "type float"),
    (SOFTCAP, "value: 30", "value: 1_000", "wrong-type", "type float"),
    (SOFTCAP, "value: 30", "value: 0x1F", "wrong-type", "type float"),
    (SOFTCAP, "value: 30", "value: ON", "wrong-type", "type float"),
    (SOFTCAP, "value: 30", "value: [1, 2]", "wrong-type", '"{1, 1}"'),
    (SOFTCAP, "value: 30", "value: limit(", "bad-name", "not a C++ expression"),
    (SOFTCAP, "default_value: 30", "test_value: []", "wrong-type", "one value"),
    (SOFTCAP, "default_value: 30", "test_label: !x holds", "yaml-syntax", "'!x'"),
    (SOFTCAP, "[x]", "[{ name: x, enum_value: 0x80000000 }]", "bad-value", "32 bits"),
    (EMBEDDING_BAG, "equals: 0", "equals: []", "wrong-type", "one value"),
    (SOFTCAP, "default_value: 30", "fbs_field: again", "duplicate", "first used here"),
    (SOFTCAP, "y: 2 }", "y: 1 }", "duplicate", "the UID '1'"),
    (SOFTCAP, "suffix: Y_EXT", "suffix: X_EXT", "duplicate", "the attribute"),
    (SOFTCAP, "SOFTCAP_CAP_EXT", "OPERATION_NAME_EXT", "duplicate", "the attribute"),
    (SOFTCAP, "- name: cap", "- name: inputs", "duplicate", "the member 'inputs'"),
    (SOFTCAP, "outputs: [y]", "outputs: [y, z]", "unresolved-tensor", "carries 'z'"),
    (SOFTCAP, "tensor: y,", "tensor: yy,", "unresolved-name", "mean 'y'"),
    (SOFTCAP, "- name: cap", "- name: 2cap", "bad-name", "not a C++ identifier"),
    (SOFTCAP, "- name: cap", "- name: class", "bad-name", "reserved in C++"),
    (SOFTCAP, "name: Softcap\n", "name: ../../Softcap\n", "bad-name", "identifier"),
    (SOFTCAP, "class_name: ", "class_name: /tmp/", "bad-name", "identifier"),
    (SOFTCAP, "header: ", "header: ../", "bad-name", "plain file name"),
    (SOFTCAP, "default_value: 30", "default_value: 1; abort()", "bad-name", "no ';'"),
    (SOFTCAP, "x: { dims: [2, 8, 16] }", "x: { dims: [2, 0] }", "bad-value", "shape"),
    (SOFTCAP, "format: 1", "```yaml", "yaml-syntax", "Markdown fence"),
    (SOFTCAP, "    inputs", "\tinputs", "yaml-syntax", "replace the tab"),
    (EMBEDDING_BAG, "- mode: TOP_K", "- mode: TOPK", "unresolved-name", "'TOP_K'"),
    (EMBEDDING_BAG, "dimension: 0", "dimension: 1", "bad-value", "no dimension 1"),
    (EMBEDDING_BAG, "K, value: 3", "K, value: 2", "duplicate", "the value '2'"),
    (
        EMBEDDING_BAG,
        "  values:",
        "  backend_header: ../x.h\n        values:",
        "bad-name",
        "file name",
    ),
    (
        EVERY_TYPE,
        "{ name: gain }",
        "{ name: gain, optional: yes }",
        "conflict",
        "cannot be null",
    ),
]


@pytest.mark.parametrize(("source", "old", "new", "code", "words"), FAULTS)
def test_a_fault_is_located_and_nothing_is_written(
    tmp_path, capfd, source, old, new, code, words
):
    config = variant(tmp_path, source, (old, new))
    line = source.read_text().partition(old)[0].count("\n") + 1
    outcome = opgen(capfd, "--config", config, "--output-dir", tmp_path / "out")
    assert outcome.status == 1
    assert re.search(rf"{config}:{line}:\d+: error: .* \[{code}\]", outcome.err)
    assert words in outcome.err
    assert "hint: " in outcome.err
    assert not (tmp_path / "out").exists()


def test_one_run_reports_the_faults_of_all_configs(tmp_path, capfd):
    variant(tmp_path, SOFTCAP, ("inputs:", "imputs:"), ("fbs_table:", "table:"))
    variant(tmp_path, EMBEDDING_BAG, ("error_label:", "eror_label:"))
    outcome = opgen(capfd, "--config", tmp_path)
    assert outcome.err.count("[unknown-key]") == 3


def test_two_configs_may_not_define_the_same_name(tmp_path, capfd):
    copy = variant(tmp_path, SOFTCAP, ("name: Softcap\n", "name: Hardcap\n"))
    outcome = opgen(capfd, "--config", SOFTCAP, copy)
    assert outcome.status == 1
    assert "'SoftcapOperationDescriptor' is used twice" in outcome.err


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: f"---\n{text}...\n".encode(),
    ],
)
def test_however_it_was_saved_the_output_is_the_same(tmp_path, capfd, saved):
    config = tmp_path / "saved.yaml"
    config.write_bytes(saved(EVERY_TYPE.read_text(encoding="utf-8")))
    for source, folder in ((EVERY_TYPE, "plain"), (config, "saved")):
        assert (
            opgen(capfd, "--config", source, "--output-dir", tmp_path / folder).status
            == 0
        )
    assert contents(tmp_path / "saved") == contents(tmp_path / "plain")


def test_a_scalar_means_what_its_key_expects():
    config = load_config(EVERY_TYPE)
    fields = {field.name: field for field in config.data_fields}
    assert [value.name for value in fields["toggle"].enum_def.values] == [
        "UNSET",
        "NO",
        "ON",
    ]
    assert fields["toggle"].fbs_optional is True
    assert config.test_data.tensor_uids["extra"] == 10
    assert fields["other_side"].backend_setter == "setSide"


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"", "missing-key"),
        (b"- a list", "wrong-type"),
        (b"operation:\n  name: caf\xe9", "encoding"),
        (b"operation: \x00", "yaml-syntax"),
        (b"a: 1\n---\nb: 2", "yaml-syntax"),
        (b"a: &a [*a]", "yaml-syntax"),
        (b"- " * 5000, "limit"),
        (b"#" * (1 << 21), "limit"),
        (
            b"a0: &a0 [1, 1]\n"
            + b"".join(
                b"a%d: &a%d [*a%d, *a%d]\n" % (n + 1, n + 1, n, n) for n in range(40)
            ),
            "limit",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_config_is_refused(tmp_path, capfd, data, code):
    (tmp_path / "bad.yaml").write_bytes(data)
    outcome = opgen(capfd, "--config", tmp_path / "bad.yaml")
    assert outcome.status == 1
    assert f"[{code}]" in outcome.err


def test_a_config_that_lacks_any_line_is_refused_or_generates(tmp_path):
    lines = EMBEDDING_BAG.read_text().splitlines(keepends=True)
    generated = 0
    for index in range(len(lines)):
        config = tmp_path / "cut.yaml"
        config.write_text("".join(lines[:index] + lines[index + 1 :]))
        try:
            (op,) = load_operations([config], "full", Findings())
        except Error as error:
            assert all(
                found.location.line and found.hint for found in error.diagnostics
            )
            continue
        texts = [file.render(op) for file in files_of(op, "full")]
        blocks = [piece for piece in pieces_of(op, "full") if isinstance(piece, Block)]
        texts += [block.render(op, dict.fromkeys(block.names)) for block in blocks]
        generated += all(texts)
    assert 20 < generated < len(lines)


def test_free_text_cannot_leave_a_string_or_a_comment():
    assert string_literal('a"\\\n??/é1') == r'"a\"\\\012\?\?/\303\2511"'
    assert comment_text("one */\ntwo /* \\") == "one * / two / * \\."
    assert comment_text("opgen end") == "(opgen end)"


def test_the_public_configs_generate_with_warnings_only(shared, tmp_path, capfd):
    configs = shared / "hipdnn/configs"
    outcome = opgen(
        capfd, "--config", configs, "--output-dir", tmp_path, "--mode", "full"
    )
    assert outcome.status == 0
    assert len(list(tmp_path.glob("backend/src/descriptors/*.cpp"))) == 11
    codes = set(re.findall(r"warning: .* \[(.*)\]", outcome.err))
    assert codes == {"undeclared-tensor", "doubled-name", "shared-constant"}


@pytest.mark.parametrize(
    ("source", "old", "new", "code"),
    [
        (SOFTCAP, "    node_type_enum: NodeType::SOFTCAP\n", "", "missing-key"),
        (SOFTCAP, "match_input", "match_inptu", "unknown-strategy"),
        (SOFTCAP, "default_value: 30", "backend_setter: setCap", "idle-key"),
        (EVERY_TYPE, "hipdnn_flatbuffers_sdk", "hipdnn_data_sdk", "former-namespace"),
    ],
)
def test_a_flaw_is_a_warning(tmp_path, capfd, source, old, new, code):
    outcome = opgen(capfd, "--config", variant(tmp_path, source, (old, new)))
    assert outcome.status == 0
    assert f"[{code}]" in outcome.err


def test_the_json_schema_takes_good_configs_and_refuses_a_misspelt_key(shared, capfd):
    validator = jsonschema.Draft7Validator(
        json.loads(opgen(capfd, "--json-schema").out)
    )
    validator.check_schema(validator.schema)
    public = (shared / "hipdnn/configs").glob("*.yaml")
    for config in (SOFTCAP, EMBEDDING_BAG, CONFIGS / "corners.yaml", *public):
        validator.validate(yaml.safe_load(config.read_text(encoding="utf-8")))
    misspelt = SOFTCAP.read_text().replace("default_value", "default_valeu")
    assert not validator.is_valid(yaml.safe_load(misspelt))
