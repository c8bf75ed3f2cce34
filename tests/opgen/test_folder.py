"""`--output-dir`, and the command line."""

import os

import pytest
from support.commands import run_python
from support.opgen import (
    EMBEDDING_BAG,
    FRONTEND,
    SOFTCAP,
    contents,
    opgen,
    replace_in,
    variant,
)

BACKEND = """
    backend/include/HipdnnBagPooling.h
    backend/src/descriptors/EmbeddingBagOperationDescriptor.cpp
    backend/src/descriptors/EmbeddingBagOperationDescriptor.hpp
    backend/tests/descriptors/TestEmbeddingBagOperationDescriptor.cpp
    backend/tests/descriptors/TestEmbeddingBagOperationFromNode.cpp
    backend/tests/descriptors/TestGraphDescriptorEmbeddingBag.cpp
    frontend/include/hipdnn_frontend/detail/EmbeddingBagPacker.hpp
    frontend/include/hipdnn_frontend/detail/EmbeddingBagUnpacker.hpp
    test_sdk/include/hipdnn_test_sdk/constants/EmbeddingBagConstants.hpp
    tests/frontend/IntegrationEmbeddingBagDescriptorLifting.cpp
    tests/frontend/IntegrationEmbeddingBagDescriptorLowering.cpp
    attribute_enum_block cmake_entries descriptor_lifting_additions descriptor_type_enum
    factory_case fbs_tensor_fields graph_schema logical_flops_case
    mode_backend_plumbing_pooling mode_frontend_plumbing_pooling
    mode_frontend_tests_pooling node_factory_case node_flops_overload
    node_unpack_override operation_type_enum operation_unpacker_case
    operation_unpacker_test packer_name_addition string_utils_block string_utils_tests
    work_model_test_case
"""
FRONTEND_ONLY = """
    frontend/include/hipdnn_frontend/attributes/EmbeddingBagAttributes.hpp
    frontend/include/hipdnn_frontend/node/EmbeddingBagNode.hpp
    frontend/tests/TestEmbeddingBagAttributes.cpp
    frontend/tests/TestEmbeddingBagNode.cpp
    frontend/tests/TestGraphEmbeddingBag.cpp
    frontend_cmake_entries graph_includes graph_method node_type_enum
"""


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ([], BACKEND),
        (["--mode", "frontend"], FRONTEND_ONLY),
        (["--mode", "full"], BACKEND + FRONTEND_ONLY),
    ],
    ids=["backend", "frontend", "full"],
)
def test_each_mode_writes_its_files(tmp_path, capfd, options, names):
    assert (
        opgen(
            capfd, "--config", EMBEDDING_BAG, "--output-dir", tmp_path, *options
        ).status
        == 0
    )
    expected = {
        name if "/" in name else f"fragments/{name}.txt" for name in names.split()
    }
    assert {path for path, data in contents(tmp_path).items() if data} == expected


def test_a_fragment_says_where_it_goes(tmp_path, capfd):
    opgen(capfd, "--config", SOFTCAP, "--output-dir", tmp_path)
    assert (tmp_path / "fragments/factory_case.txt").read_text().splitlines()[2:] == [
        "// backend/src/descriptors/DescriptorFactory.cpp, among the includes:",
        '#include "SoftcapOperationDescriptor.hpp"',
        "",
        "// backend/src/descriptors/DescriptorFactory.cpp, in the switch of create:",
        "    case HIPDNN_BACKEND_OPERATION_SOFTCAP_DESCRIPTOR_EXT:",
        "        privateDesc = std::make_shared<SoftcapOperationDescriptor>();",
        "        break;",
    ]


def test_without_generate_node_the_node_is_left_out(tmp_path, capfd):
    config = variant(
        tmp_path, SOFTCAP, ("    inputs:", "    generate_node: no\n    inputs:")
    )
    listed = opgen(
        capfd, "--config", config, "--output-dir", tmp_path, "--mode", "frontend"
    ).out
    assert "SoftcapAttributes.hpp" in listed
    assert "SoftcapNode" not in listed


def test_the_fragments_of_several_operations_do_not_collide(tmp_path, capfd):
    together, in_turn = tmp_path / "together", tmp_path / "in_turn"
    opgen(capfd, "--config", SOFTCAP.parent, "--output-dir", together)
    for config in (SOFTCAP, EMBEDDING_BAG, SOFTCAP):
        assert opgen(capfd, "--config", config, "--output-dir", in_turn).status == 0
    for folder, owner in (
        (together / "fragments/Softcap", "Softcap"),
        (together / "fragments/EmbeddingBag", "EmbeddingBag"),
        (in_turn / "fragments", "Softcap"),
        (in_turn / "fragments/EmbeddingBag", "EmbeddingBag"),
    ):
        assert (
            f"{owner}OperationDescriptor" in (folder / "factory_case.txt").read_text()
        )


def test_the_fragments_of_a_renamed_mode_are_replaced(tmp_path, capfd):
    renamed = variant(tmp_path, EMBEDDING_BAG, ("name: pooling", "name: how"))
    for config in (EMBEDDING_BAG, renamed):
        opgen(capfd, "--config", config, "--output-dir", tmp_path / "out")
    fragments = (tmp_path / "out/fragments").glob("mode_*")
    assert [path.stem.rpartition("_")[2] for path in fragments] == ["how"] * 3


def test_output_depends_on_neither_order_nor_hash_seed(tmp_path):
    for seed, configs in enumerate(
        [(SOFTCAP, EMBEDDING_BAG), (EMBEDDING_BAG, SOFTCAP)]
    ):
        words = [
            "--config",
            *configs,
            "--mode",
            "full",
            "--output-dir",
            tmp_path / str(seed),
        ]
        environment = os.environ | {"PYTHONHASHSEED": str(seed)}
        assert run_python("-m", "cotile", "opgen", *words, env=environment).status == 0
    assert contents(tmp_path / "0") == contents(tmp_path / "1")


def test_a_dry_run_lists_the_files_and_writes_none(tmp_path, capfd):
    outcome = opgen(
        capfd, "--config", SOFTCAP, "--output-dir", tmp_path / "out", "--dry-run"
    )
    assert (
        "would create backend/src/descriptors/SoftcapOperationDescriptor.cpp\n"
        in outcome.out
    )
    assert not contents(tmp_path)


def test_a_hand_edit_survives_until_forced(tmp_path, capfd):
    words = ["--config", SOFTCAP, "--output-dir", tmp_path]
    opgen(capfd, *words)
    generated = contents(tmp_path)
    replace_in(
        tmp_path / FRONTEND / "detail/SoftcapPacker.hpp",
        "return {};",
        "return {}; // mine",
    )
    edited = contents(tmp_path)
    assert opgen(capfd, *words).status == 1
    assert contents(tmp_path) == edited
    assert opgen(capfd, *words, "--force").status == 0
    assert contents(tmp_path) == generated


def test_a_link_cannot_lead_out_of_the_folder(tmp_path, capfd):
    for name in ("out", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "out/tests").symlink_to(tmp_path / "elsewhere")
    outcome = opgen(capfd, "--config", SOFTCAP, "--output-dir", tmp_path / "out")
    assert outcome.status == 1
    assert "[outside]" in outcome.err
    assert set(contents(tmp_path)) == {"out", "out/tests", "elsewhere"}


@pytest.mark.parametrize(
    ("words", "status", "complaint"),
    [
        (["--config", "absent.yaml"], 1, "cannot read the file"),
        (["--config", SOFTCAP, "--output-dir", SOFTCAP], 1, "Not a directory"),
        (["--config", SOFTCAP, "--apply", SOFTCAP.parent], 1, "no hipDNN tree"),
        (["--config", SOFTCAP, "--check"], 2, "--check needs --output-dir or --apply"),
        (["--config", SOFTCAP, "--table", "T"], 2, "--table needs --from-schema"),
        (["--json-schema", "--mode", "full"], 2, "--mode needs --config"),
    ],
)
def test_a_wrong_command_is_explained(capfd, words, status, complaint):
    outcome = opgen(capfd, *words)
    assert outcome.status == status
    assert complaint in outcome.err


@pytest.mark.parametrize(
    "words",
    [
        ["--config"],
        ["--from-schema"],
        ["--config", SOFTCAP, "--schema"],
        ["--config", SOFTCAP, "--apply"],
        ["--config", SOFTCAP, "--output-dir"],
    ],
    ids=lambda words: words[-1],
)
@pytest.mark.parametrize("name", ["loop", "a" * 300], ids=["loop", "long"])
def test_a_path_that_cannot_be_opened_is_reported(tmp_path, capfd, words, name):
    (tmp_path / "loop").symlink_to("loop")
    outcome = opgen(capfd, *words, tmp_path / name)
    assert outcome.status == 1
    assert str(tmp_path / name) in outcome.err
