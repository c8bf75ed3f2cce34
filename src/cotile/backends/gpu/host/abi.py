"""The native interface between a caller, a GPU kernel's host code and a driver.

The entry is that of `cpu/abi.py`, with one more `ARG` after the parameters', which
holds a `REQUEST`. A tensor may lie in host or in device memory.

Host code reaches the device only through a `DRIVER`. Each of its functions takes a
`LINK*` first, and gives null or the reason why it failed. Work goes to the link's
stream, in order.

- `locate(void* address, i32* device)` gives -1 for host memory. It needs no `open`.
- `open(IMAGE*)` chooses a device if the link's is -1, makes it the calling thread's,
  and fails if it cannot run the image. `close()` undoes an `open` that succeeded.
- `allocate(i64 bytes, void** address)` aligns to 256 bytes. `release(void* address)`.
- `upload(void* to, void* from, i64 bytes)` and `download` alike return when done.
- `zero(void* to, i64 bytes)`.
- `wait()` returns when the stream is idle.
- `precede(void* stream)` makes later work on `stream` wait for the link's so far.
- `load(IMAGE*, char* name, GRID*)` sets the grid's function, which stays valid.
- `encode(void* map, MAP*)` writes the 128 bytes of a tensor map.
- `launch(GRID*)`.

`cotile_cuda_connect(LINK*, char* path, void* copier)` and `cotile_hip_connect` give the
link a new table over the driver library `path`, or the usual one if that is empty.
`copier` is the machine code of `COPIER`, or null where the driver compiles it.
"""

from __future__ import annotations

from ....ir import I32, I64, PTR, U8
from ...cpu.structs import Array, Struct

MAX_DEVICES = 64
MAP_BYTES = 128
MAP_RANK = 5
REASON_BYTES = 512
COPIER = "cotile_copier"
# The default stream's handle, where null would mean that none is given.
DEFAULT_STREAM = 1

# A kernel's device code. `modules` is the driver's, and starts as zeros.
IMAGE = Struct(
    binary=PTR,  # Machine code, or null.
    text=PTR,  # Assembly that the driver can compile, ended by a zero byte.
    target=PTR,  # The target's name.
    chip=I32,  # The vendor's number for the target.
    exact=I32,  # Whether later chips cannot run it.
    modules=Array(PTR, MAX_DEVICES),
)

DRIVER_FUNCTIONS = (
    *("locate", "open", "close", "allocate", "release", "upload", "download", "zero"),
    *("wait", "precede", "load", "encode", "launch"),
)
DRIVER = Struct(
    **dict.fromkeys(DRIVER_FUNCTIONS, PTR),
    copier=IMAGE,  # It holds the function `COPIER`, from `copier.py`.
    copiers=Array(PTR, MAX_DEVICES),  # That function on each device, once loaded.
)

REQUEST = Struct(
    driver=PTR,
    image=PTR,
    stream=PTR,  # For launches that name none, or a null one.
    waits=I64,  # Whether the call ends only when its work is done.
    # Null, or `void* (REQUEST*, i64 bytes)`, which gives device memory for a result.
    allocate_result=PTR,
    owner=PTR,  # The caller's own.
    device=I64,  # 0, or one more than the device for a call with no data on any.
)

# One call's connection to a device.
LINK = Struct(
    driver=PTR,
    stream=PTR,
    device=I32,
    waits=I32,  # `locate` sets it for memory that the host can also see.
    restore=I64,  # The driver's, between `open` and `close`.
    reason=Array(U8, REASON_BYTES),  # Room for the driver's text.
)

GRID = Struct(
    function=PTR,
    blocks=Array(I64, 3),
    threads=Array(I64, 3),
    shared=I64,
    cluster=I64,
    cooperative=I64,
    params=PTR,  # The address of each parameter's value.
)

# Axes come innermost first. `strides` are in bytes, and leave out the first axis.
MAP = Struct(
    data=PTR,
    dtype=I32,  # As in an `ARG`.
    rank=I32,
    swizzle=I32,  # In bytes.
    extents=Array(I64, MAP_RANK),
    strides=Array(I64, MAP_RANK),
    box=Array(I32, MAP_RANK),
)
