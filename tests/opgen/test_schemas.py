"""`--from-schema` and `--schema`."""

import shutil

import pytest
import yaml
from support.opgen import CONFIGS, STAND_IN, new_tree, opgen, replace_in

NAME = "scan_attributes.fbs"


@pytest.fixture
def schema(tmp_path):
    folder = shutil.copytree(STAND_IN / "flatbuffers_sdk/schemas", tmp_path / "schemas")
    return folder / shutil.copy(CONFIGS / NAME, folder)


@pytest.fixture
def draft(schema, tmp_path, capfd):
    outcome = opgen(capfd, "--from-schema", schema)
    assert (outcome.status, outcome.err) == (0, "")
    (tmp_path / "scan.yaml").write_text(outcome.out)
    return tmp_path / "scan.yaml"


def test_a_draft_says_what_the_schema_says(draft):
    op = yaml.safe_load(draft.read_text())["operation"]
    assert (op["name"], op["fbs_generated_header"]) == (
        "Scan",
        "scan_attributes_generated.h",
    )
    assert (op["frontend"]["inputs"], op["frontend"]["outputs"]) == (
        ["x", "lengths"],
        ["y"],
    )
    assert op["tensor_fields"][1]["work_data_dependent"]
    assert [field["name"] for field in op["tensor_array_fields"]] == ["carry"]
    fields = {field["name"]: field for field in op["data_fields"]}
    assert {name: field["type"] for name, field in fields.items()} == {
        "axis_tensor_uid": "scalar_int64",
        "op": "mode",
        "inner_op": "mode",
        "initial": "scalar_float",
        "reverse": "bool",
        "exclusive": "bool",
        "tile": "vector_int64",
        "lanes": "scalar_int32",
    }
    assert fields["initial"]["default_value"] == -1.5
    assert [value["value"] for value in fields["op"]["enum_def"]["values"]] == [
        0,
        1,
        2,
        7,
    ]
    assert op["extra_data_type_fields"][0]["name"] == "accumulator"


def test_a_draft_agrees_with_its_schema_and_applies(draft, schema, tmp_path, capfd):
    assert opgen(capfd, "--config", draft, "--schema", schema) == (
        0,
        "valid: Scan\n",
        "",
    )
    tree = new_tree(tmp_path)
    shutil.copy(schema, tree / "flatbuffers_sdk/schemas")
    assert opgen(capfd, "--config", draft, "--apply", tree).status == 0


@pytest.mark.parametrize(
    ("old", "new", "status", "complaint"),
    [
        (
            "table ScanAttributes",
            "table ScanAttribute",
            1,
            "did you mean 'ScanAttribute'",
        ),
        ("lanes:", "lane:", 1, "did you mean 'lane'"),
        ("int = 0", "long", 1, "needs 'int', but the schema has 'long'"),
        ("bool = null", "bool", 1, "needs 'bool = null'"),
        ("MAX_OP", "MAXIMUM", 1, "ScanOp has no MAX_OP"),
        ("0x7,", "0x7, XOR", 0, "lacks the schema's XOR"),
        ("= -1.5", "= 2", 0, "starts as -1.5"),
        ("int = 0", "int = 4", 0, "starts as 0, in the schema as 4"),
        ("    inner_op:", "inner_op: ScanOp = 2; //", 0, "'inner_op' starts as"),
        (" (deprecated)", "", 0, "does not carry 'old'"),
        ("[long];", "[long]", 1, f"{NAME}:24:5: error: expected ';', not 'lanes'"),
        ("DataType;\n}", "DataType;", 1, "not the end of the file"),
        ("data_types.fbs", "absent.fbs", 1, "there is no file absent.fbs"),
    ],
)
def test_a_difference_is_reported(draft, schema, capfd, old, new, status, complaint):
    replace_in(schema, old, new)
    outcome = opgen(capfd, "--config", draft, "--schema", schema)
    assert outcome.status == status
    assert complaint in outcome.err


def test_a_type_that_the_dialect_lacks_is_not_dropped(schema, capfd):
    replace_in(schema, " (deprecated)", "")
    outcome = opgen(capfd, "--from-schema", schema)
    assert (outcome.status, outcome.out) == (1, "")
    assert "no type for 'old: string'" in outcome.err


def test_one_of_several_tables_is_chosen_by_name(schema, capfd):
    marked = "table T { a_uid: long (umd_output_tensor); y_uid: long; }\ntable Scan"
    replace_in(schema, "table Scan", marked)
    assert "choose with --table" in opgen(capfd, "--from-schema", schema).err
    assert "outputs: [a]\n" in opgen(capfd, "--from-schema", schema, "--table", "T").out


def test_a_draft_loses_no_default_in_silence(schema, capfd):
    schema.write_text(
        "enum K: byte { A = -1, B, C }\n"
        "table T { x_uid: long; y_uid: long; k: K; l: K = 1; low: float = -inf; }"
    )
    outcome = opgen(capfd, "--from-schema", schema)
    fields = yaml.safe_load(outcome.out)["operation"]["data_fields"]
    assert [field.get("default_value") for field in fields] == ["B", "C", None]
    assert "lacks the default of 'low', -inf" in outcome.err
