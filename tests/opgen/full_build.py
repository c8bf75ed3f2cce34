"""Builds and tests every public config and all of ours in the stand-in.

It takes too long for CI, so pytest runs it only by name.
"""

import shutil

from support.opgen import CONFIGS, SOFTCAP, build, new_tree, opgen, passing_tests


def test_everything_builds_and_passes(shared, tmp_path, capfd):
    tree = new_tree(tmp_path)
    drafted = tmp_path / "drafted.yaml"
    schemas = tree / "flatbuffers_sdk/schemas"
    schema = shutil.copy(CONFIGS / "scan_attributes.fbs", schemas)
    drafted.write_text(opgen(capfd, "--from-schema", schema).out)
    configs = [shared / "hipdnn/configs", SOFTCAP.parent, CONFIGS, drafted]
    outcome = opgen(capfd, "--config", *configs, "--apply", tree)
    assert outcome.status == 0, outcome.err

    build(tree, unity=False)
    names = passing_tests(tree)
    lowerings = [name for name in names if "DescriptorLowering." in name]
    assert len(lowerings) == 11 + 2 + 2 + 1
    with capfd.disabled():
        print(f"\n{len(names)} tests of {len(lowerings)} operations passed")
