"""What the native call path knows about Python, NumPy, torch and one kernel."""

from __future__ import annotations

from enum import IntEnum

from ...backends.cpu.abi import ARG
from ...backends.cpu.structs import Struct
from ...ir import I32, I64, PTR

MAX_PARAMS = 64
MAX_BUFFERS = 32


class Kind(IntEnum):
    """The parameters that the native path can fill."""

    TENSOR = 0
    INTEGER = 1
    F32 = 2
    F64 = 3


# A plan is this header and a `PARAM` for each parameter. Pointers are Python objects,
# except `entry`, `torch` and `request`.
PLAN = Struct(
    entry=PTR,
    params=I64,
    returns=I64,
    torch=PTR,
    request=PTR,  # Null, or a GPU kernel's `REQUEST`. It then takes only GPU tensors.
    device=I32,  # DLPack's number for the memory that its tensors must lie in.
    array_type=PTR,
    int_type=PTR,
    bool_type=PTR,
    float_type=PTR,
    str_type=PTR,
    tuple_type=PTR,
    none=PTR,
    false=PTR,
)
PARAM = Struct(
    kind=I32,
    written=I32,
    numpy_dtype=PTR,
    dtype=I32,
    dlpack_dtype=I32,
    lowest=I64,
    highest=I64,
)

# All null until a torch with DLPack's C exchange functions has been seen.
TORCH = Struct(
    tensor_type=PTR,
    parameter_type=PTR,
    describe=PTR,  # `int (PyObject*, DLTensor*)`
    current_stream=PTR,  # `int (int device_type, int device, void** stream)`
    is_neg=PTR,
    storage_offset=PTR,
    requires_grad=PTR,  # The attribute's name.
    increment_version=PTR,
    is_grad_enabled=PTR,
)

# A script's steps are this header, and for each `LAUNCH` an `OPERAND` a parameter.
SCRIPT = Struct(launches=I64)
LAUNCH = Struct(entry=PTR, params=I64)
# A tensor lies `offset` bytes into a buffer. Any other operand has the buffer -1.
OPERAND = Struct(buffer=I64, offset=I64, arg=ARG)
