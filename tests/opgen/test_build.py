"""Generated code compiles in the stand-in, passes its tests, and they catch faults."""

import pytest
from support.opgen import (
    EMBEDDING_BAG,
    EVERY_TYPE,
    FRONTEND,
    build,
    new_tree,
    passing_tests,
    replace_in,
    run_tests,
)

from cotile.cli import main

pytestmark = pytest.mark.xdist_group("opgen_build")

DESCRIPTOR = "backend/src/descriptors/EveryTypeOperationDescriptor.cpp"
PACKER = f"{FRONTEND}/detail/EveryTypePacker.hpp"
UNPACKER = f"{FRONTEND}/detail/EveryTypeUnpacker.hpp"
BUILT = "    node->attributes.Set(sdk::EveryTypeTableT(_data));\n"
STORED = "node->attributes.AsEveryTypeAttributes()"
FINALIZED = "    descriptor->finalize();\n"
NAMED = "    attributes.set_name(name);\n"
SWAP_PORTS = (
    "auto left = attributes.get_left(); "
    "attributes.set_left(attributes.get_right()).set_right(left)"
)

# Each fault: its file, the line that it follows, the statement, a test that must fail.
FAULTS = {
    "buildNode drops a field": (
        DESCRIPTOR,
        BUILT,
        f"{STORED}->clip.reset()",
        "BuildsItsNode",
    ),
    "buildNode swaps tensors": (
        DESCRIPTOR,
        BUILT,
        f"std::swap({STORED}->left_uid, {STORED}->right_uid)",
        "BuildsItsNode",
    ),
    "buildNode loses the name": (
        DESCRIPTOR,
        BUILT,
        "node->name.clear()",
        "BuildsItsNode",
    ),
    "fromNode drops a field": (
        DESCRIPTOR,
        FINALIZED,
        "descriptor->_data.exact = true",
        "HoldsWhatTheNodeHolds",
    ),
    "fromNode swaps tensors": (
        DESCRIPTOR,
        FINALIZED,
        "std::swap(descriptor->_leftDesc, descriptor->_rightDesc)",
        "HoldsWhatTheNodeHolds",
    ),
    "fromNode loses the name": (
        DESCRIPTOR,
        FINALIZED,
        "descriptor->_name.clear()",
        "HoldsWhatTheNodeHolds",
    ),
    "the packer drops a field": (
        PACKER,
        "// copied\n",
        "attributes.seed.reset()",
        "Lowering",
    ),
    "the packer swaps tensors": (PACKER, "// copied\n", SWAP_PORTS, "Lowering"),
    "the packer loses the name": (
        PACKER,
        "// copied\n",
        "attributes.name.clear()",
        "Lowering",
    ),
    "the unpacker drops a field": (
        UNPACKER,
        NAMED,
        "attributes.axes.clear()",
        "Lifting",
    ),
    "the unpacker swaps tensors": (UNPACKER, NAMED, SWAP_PORTS, "Lifting"),
    "the unpacker loses the name": (
        UNPACKER,
        NAMED,
        "attributes.name.clear()",
        "Lifting",
    ),
}


def plant_faults(tree):
    """$FAULT wakes one, so that one build serves all."""
    opening = "& operations)\n{\n"
    replace_in(tree / PACKER, "Attributes& attributes,", "Attributes& given,")
    replace_in(
        tree / PACKER, opening, f"{opening}    auto attributes = given; // copied\n"
    )
    for name, (path, line, statement, _) in FAULTS.items():
        planted = (
            f'if(std::string(std::getenv("FAULT")) == "{name}") {{ {statement}; }}\n'
        )
        replace_in(tree / path, line, line + planted)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The tree, and the names of the tests that pass while its faults lie dormant.

    The faults are all in EveryType. EmbeddingBag is just as it was generated.
    """
    tree = new_tree(tmp_path_factory.mktemp("build"))
    words = ["opgen", "--config", EVERY_TYPE, EMBEDDING_BAG, "--apply", tree]
    assert main([str(word) for word in words]) == 0
    plant_faults(tree)
    build(tree, unity=True)
    return tree, passing_tests(tree, FAULT="none")


def test_every_generated_suite_is_built_and_passes(built):
    _, names = built
    for op in ("EveryType", "EmbeddingBag"):
        assert {
            f"Test{op}OperationDescriptor.ReadsBackWhatWasSet",
            f"TestGraphDescriptor{op}.SurvivesDeserialization",
            f"Test{op}OperationFromNode.IsKnownToTheNodeFactory",
            f"Integration{op}DescriptorLowering.PacksEveryTensorAndField",
            f"Integration{op}DescriptorLifting.RestoresTheNodeOfASerializedGraph",
            f"Test{op}Attributes.ComparesEveryTensorAndField",
            f"Test{op}Node.RefusesIncompleteAttributes",
            f"TestGraph{op}.AddsANamedNodeWithItsArgumentsAndOutputs",
            f"TestBackendEnumStringUtils.Names{op}Enumerators",
            f"TestCreateNodeForType.Creates{op}Node",
        } <= names
    assert {
        "TestEmbeddingBagOperationDescriptor.RefusesWhatBreaksAModeRule",
        "TestTypes.ConvertsToggleBothWays",
        "TestEngineFeatures.EachTypeIsEitherCountedOrListed",
        "TestEngineFeatures.DoesNotCountEmbeddingBagWork",
    } <= names


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(built, fault):
    tree, _ = built
    path, _, _, catcher = FAULTS[fault]
    program = "backend_tests" if path == DESCRIPTOR else "integration_tests"
    _, failed, _ = run_tests(tree, program, FAULT=fault)
    assert any(catcher in name for name in failed)
    assert all("EveryType" in name for name in failed)
