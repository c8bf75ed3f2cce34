"""What a call to a lane kernel takes and refuses."""

import pickle
import re

import numpy as np
import pytest
from support.lane_kernels import build_saxpy, build_tree_sum, global_id, pointers

import cotile
from cotile import F32, I32, IRBuilder, LaunchError


def build_copy():
    b = IRBuilder("copy")
    x, y = pointers(b, x=F32, y=F32)
    b.require(b.elements_of(y) >= b.elements_of(x), "'y' has ", b.elements_of(y))
    b.launch(b.elements_of(x), 1)
    b.global_store(y, global_id(b), b.global_load(x, global_id(b), F32))
    return b


def code_of(call, *args, **kwargs):
    with pytest.raises(LaunchError) as caught:
        call(*args, **kwargs)
    return caught.value.diagnostics[0].code, caught.value.diagnostics[0].message


class Foreign:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = (
            array.__dlpack__,
            array.__dlpack_device__,
        )


def test_a_pointer_sees_a_contiguous_tensor_in_the_order_of_its_memory(run):
    copy, x = run(build_copy()), np.arange(24, dtype=np.float32)
    cube = x.reshape(2, 3, 4)
    for given in (cube, cube.T, cube.transpose(1, 0, 2)[:, None], Foreign(cube.T)):
        y = np.zeros((6, 4), np.float32, order="F")
        copy(given, y)
        np.testing.assert_array_equal(y.T.ravel(), x)
    copy(np.array(7, np.float32), y=y)
    copy(x[:0], y)
    assert y.T.ravel().tolist() == [7, *x[1:]]
    copy(x[:20], x[4:])
    assert x[4:].tolist() == list(range(20))


def test_torch_tensors():
    torch = pytest.importorskip("torch")
    x, y = torch.arange(6.0).reshape(2, 3), torch.zeros(6)
    copy = cotile.compile(build_copy().kernel).copy
    for _ in range(2):
        copy(x.T, y)
        assert y.tolist() == [0, 1, 2, 3, 4, 5]
    assert code_of(copy, x[:, :2], y)[0] == "argument-strides"


def test_tensors_that_are_refused(run):
    copy, x = run(build_copy()), np.zeros((4, 4), np.float32)
    y, frozen = x.copy(), np.frombuffer(bytes(64), np.float32)
    window = np.lib.stride_tricks.as_strided(x, (2, 2, 2), (4, 4, 20))
    for bad in (x[:, :2], x[::-1], x[:, 0], np.broadcast_to(x[0], (4, 4)), window):
        assert code_of(copy, bad, y) == (
            "argument-strides",
            "argument 'x' is not contiguous, and the kernel takes a pointer to it",
        )
    assert code_of(copy, x.astype(np.float16), y)[0] == "argument-dtype"
    assert code_of(copy, x, frozen)[0] == "argument-read-only"
    assert code_of(copy, x.ctypes.data, y)[0] == "argument-type"
    assert code_of(copy, x, y[:3]) == ("assertion", "'y' has 12")
    assert code_of(copy, x, y, block=2)[0] == "block-size"


def test_outputs_that_overlap(run):
    b = IRBuilder("two")
    for out in pointers(b, x=F32, y=F32):
        b.global_store(out, b.thread_id_x(), 1.0)
    x = np.zeros(4, np.float32)
    assert code_of(run(b), x[:3], x[2:], grid=1, block=1)[0] == "argument-overlap"


def test_launches_that_are_refused(run):
    saxpy, x = run(build_saxpy()), np.ones(4, np.float32)
    args = x, x.copy(), 1.0, 4
    for grid in (-1, 1.5, (), (1, 1, 1, 1), "1", 1 << 31, (1, 65536), 1 << 70):
        assert code_of(saxpy, *args, grid=grid, block=4)[0] == "grid-size"
    for block in (0, 257, (16, 17), (1 << 32, 1 << 32), -1):
        assert code_of(saxpy, *args, grid=1, block=block)[0] == "block-size"
    assert "got no `block`" in code_of(saxpy, *args, grid=1)[1]
    saxpy(*args, grid=(1, 0), block=4)
    assert args[1].tolist() == [1] * 4
    assert code_of(run(build_tree_sum()), x, args[1], -1000)[0] == "grid-size"


def test_the_caller_may_choose_another_grid(run):
    sums = np.zeros(3, np.float32)
    run(build_tree_sum())(np.ones(300, np.float32), sums, 300, grid=2, block=[128])
    assert sums.tolist() == [128, 128, 0]


def test_wide_accesses_to_a_misaligned_tensor(run):
    b = IRBuilder("wide")
    (x,) = pointers(b, x=F32)
    at = b.thread_id_x() * 4
    b.global_store_vN(x, at, b.global_load_vN(x, at, F32, 4) + 1.0, 4)
    data = np.zeros(10, np.float32)
    run(b)(data[1:9], grid=1, block=2)
    assert data.tolist() == [0, *[1] * 8, 0]


def test_a_kernel_from_the_cache_and_from_a_pickle(run):
    run(build_tree_sum())
    kernel = pickle.loads(pickle.dumps(run(build_tree_sum())))
    sums = np.zeros(1, np.float32)
    kernel(np.ones(9, np.float32), sums, n=9)
    assert sums[0] == 9
    assert kernel.signature == (
        "tree_sum(ptr<f32, global> x, ptr<f32, global> sums, i32 n, *, grid=None, "
        "block=None)"
    )
    assert "smem_alloc" in kernel.ir


def test_a_device_function_has_the_authors_parameters():
    kernel = build_copy().kernel
    artifact = cotile.compile_kernel(kernel, arch="gfx942")
    assert artifact.kernel_names == ("copy",)
    assert re.search(r"@copy\(ptr [^,]*, ptr [^,]*\) nounwind", artifact.llvm_text)
    compiled = cotile.compile(kernel, "gfx942").copy
    assert (artifact.hsaco, artifact.ir_text) == (compiled.binary, compiled.ir)
    assert artifact.llvm_text == cotile.lower_kernel_to_llvm(kernel, arch="gfx942")
    assert artifact.timings["total"] >= artifact.timings["codegen"] > 0
    ptx = cotile.compile(build_tree_sum().kernel, "sm_80").tree_sum.asm
    assert re.findall(r"\.param \.(\w+).* tree_sum_param", ptx) == ["u64", "u64", "u32"]
    assert re.search(r"\.shared .*\[512\]", ptx)


def test_bad_arguments_of_compile_kernel():
    with pytest.raises(cotile.CompileError, match="unknown AMD GPU 'sm_80'"):
        cotile.compile_kernel(build_copy().kernel, arch="sm_80")
    with pytest.raises(cotile.CompileError, match="of type IRBuilder"):
        cotile.lower_kernel_to_llvm(build_copy())


@pytest.mark.parametrize("name", ["main", "2 é", "_", "exp"])
def test_names(run, name):
    b = IRBuilder(name)
    (grid,) = pointers(b, grid=I32)
    part = b.smem_alloc(I32, [1])
    b.smem_store(part, [b.thread_id_x()], 5)
    b.global_store(grid, 0, b.smem_load(part, 0))
    got = np.zeros(1, np.int32)
    kernel = run(b)
    kernel(got, grid=1, block=1)
    assert got[0] == 5


def test_a_grid_for_host_code():
    b = IRBuilder("k")
    b.global_atomic_add(*pointers(b, x=I32), 0, 1)
    kernel = cotile.compile(b.kernel).k
    assert "is not a lane kernel" in code_of(kernel, np.zeros(1, np.int32), grid=1)[1]
    with pytest.raises(cotile.LaunchError, match=r"state `b\.launch`"):
        kernel(np.zeros(1, np.int32))
    with pytest.raises(cotile.CompileError, match="a HSACO would be empty"):
        cotile.compile_kernel(b.kernel)
