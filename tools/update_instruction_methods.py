"""Write the builder's method for each matrix instruction that some AMD chip has."""

import re
from pathlib import Path

from cotile.arch import AMD_GPUS

MODULE = Path(__file__).parents[1] / "src/cotile/ir/builder/instructions.py"
HEAD = '''\
"""A method for each matrix instruction, by tools/update_instruction_methods.py."""

from .matrix import MatrixBuilder, instruction


class InstructionBuilder(MatrixBuilder):
'''
# rocKE has these too. As methods they are refused with the alternatives, like any
# instruction that a chip lacks.
UNCATALOGUED = {"mfma_f32_4x4x4_f16", "mfma_f32_16x16x96_fp6", "mfma_f32_16x16x128_fp4"}


def spellings(op_id):
    """The id, and rocKE's names for the same instruction."""
    yield op_id
    if re.fullmatch(r"mfma_.*_(fp8|bf8)_\1", op_id):
        yield op_id[: -len("_fp8")]
    if re.fullmatch(r"wmma_f32_.*_b?f16", op_id):
        yield op_id.replace("wmma_", "wmma_gfx12_")


def updated_module():
    ids = sorted(
        {op.op_id for gpu in AMD_GPUS.values() for op in gpu.mma} | UNCATALOGUED
    )
    lines = [f'    {name} = instruction("{i}")\n' for i in ids for name in spellings(i)]
    return HEAD + "".join(lines)


if __name__ == "__main__":
    MODULE.write_text(updated_module())
