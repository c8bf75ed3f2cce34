"""The Python half of tests/cuda/mock_cuda.c: a strict driver over the PTX emulator."""

import ctypes
from ctypes import c_int32, c_uint32

from cotile.arch.nvidia import NVIDIA_GPUS
from cotile.backends.nvidia.host.api import CONSTANTS
from cotile.sim.ptx import Device

from .driver_mock import INVALID_VALUE, LEGACY_STREAM, StreamMock, array_at, put

INVALID_IMAGE = 200
SHARED = {80: 163 << 10, 86: 99 << 10, 89: 99 << 10, 90: 227 << 10}

_NAMES = {
    family: {n: name for name, n in CONSTANTS.items() if name.startswith(family)}
    for family in ("CU_DEVICE_ATTRIBUTE", "CU_POINTER_ATTRIBUTE")
}
_TEXT = ctypes.create_string_buffer(b"injected")


class MockDriver(StreamMock):
    """`chips` has each GPU's compute capability. `cubins` maps a cubin to its PTX."""

    def __init__(self, library, chips=(90,), *, version=13000, pools=True):
        super().__init__(library, Device(NVIDIA_GPUS["sm_90a"]))
        self.chips, self.version, self.pools = chips, version, pools
        self.cubins, self.contexts = {}, []

    cuMemAlloc = StreamMock.lend
    cuMemcpyHtoDAsync = StreamMock.upload
    cuMemcpyDtoHAsync = StreamMock.download
    cuMemsetD8Async = StreamMock.fill
    cuEventCreate = StreamMock.new_event
    cuEventRecord = StreamMock.record_event
    cuStreamWaitEvent = StreamMock.await_event
    cuEventDestroy = StreamMock.drop
    cuLibraryUnload = StreamMock.drop

    @property
    def current(self):
        return self.objects[self.contexts[-1]]

    def cuInit(self, flags):
        assert flags == 0

    def cuDriverGetVersion(self, place):
        put(place, self.version, c_int32)

    def cuGetErrorName(self, status, place):
        put(place, ctypes.addressof(_TEXT))

    cuGetErrorString = cuGetErrorName

    def cuDeviceGet(self, place, number):
        put(place, range(len(self.chips))[number], c_int32)

    def cuDeviceGetAttribute(self, place, which, gpu):
        chip, name = self.chips[gpu], _NAMES["CU_DEVICE_ATTRIBUTE"][which]
        answers = {"MAJOR": chip // 10, "MINOR": chip % 10, "SUPPORTED": self.pools}
        answers["OPTIN"] = SHARED[chip]
        put(place, answers[name.rpartition("_")[2]], c_int32)

    def cuDevicePrimaryCtxRetain(self, place, gpu):
        self._new(place, gpu)

    def enter_context(self, gpu):
        """As a framework would, before it calls a kernel."""
        self.contexts.append(next(self.handles))
        self.objects[self.contexts[-1]] = gpu

    def cuCtxGetCurrent(self, place):
        put(place, self.contexts[-1] if self.contexts else 0)

    def cuCtxGetDevice(self, place):
        put(place, self.current, c_int32)

    def cuCtxPushCurrent(self, context):
        self.contexts.append(context)

    def cuCtxPopCurrent(self, place):
        put(place, self.contexts.pop())

    def cuPointerGetAttributes(self, length, which, places, address):
        home = self.home_of(address)
        answers = {"TYPE": 0, "MANAGED": 0, "ORDINAL": -2}
        if home is not None:
            answers = {"TYPE": 2, "ORDINAL": self.homes[home]}
            answers["MANAGED"] = home.start in self.managed
        for number, place in zip(
            array_at(which, length, c_int32), array_at(places, length), strict=True
        ):
            name = _NAMES["CU_POINTER_ATTRIBUTE"][number]
            put(place, answers[name.rpartition("_")[2]], c_int32)

    def cuMemFree(self, address):
        self.temporary.remove(address)
        self.device.free(address)

    def cuMemPoolCreate(self, place, gpu):
        assert self.pools
        self._new(place, gpu)

    def cuMemPoolSetAttribute(self, pool, which, value):
        assert pool in self.objects

    def cuMemAllocFromPoolAsync(self, place, size, pool, stream):
        assert self.objects[pool] == self.current
        self.cuMemAlloc(place, size)

    def cuMemFreeAsync(self, address, stream):
        self.temporary.remove(address)
        self.queue(stream, lambda: self.device.free(address))

    def cuStreamSynchronize(self, stream):
        assert self.contexts
        self.run(stream)

    def cuLibraryLoadData(self, place, code):
        """As a driver that loads lazily, it takes even a cubin that it cannot run."""
        text = ctypes.string_at(code)
        if is_cubin := text.startswith(b"\x7fELF"):
            known = (c for c in self.cubins if ctypes.string_at(code, len(c)) == c)
            text = self.cubins.get(next(known, None), "").encode()
        self.loaded.append("cubin" if is_cubin else "ptx")
        self._new(place, self.device.load_module(text.decode()) if text else None)

    def cuLibraryGetKernel(self, place, library, name):
        module = self.objects[library]
        function = module and module.function(ctypes.string_at(name).decode())
        self._new(place, {"function": function})

    def cuKernelGetFunction(self, place, kernel):
        assert self.contexts
        return 0 if self.objects[kernel]["function"] else INVALID_IMAGE

    def cuKernelGetAttribute(self, place, which, kernel, gpu):
        assert which == CONSTANTS["CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES"]
        put(place, self.objects[kernel]["function"].static_shared_bytes, c_int32)

    def cuKernelSetAttribute(self, which, value, kernel, gpu):
        assert value <= SHARED[self.chips[gpu]]
        self.objects[kernel][which, gpu] = value

    def cuTensorMapEncodeTiled(self, place, type, rank, data, *rest):
        extents, strides, box, steps, *modes = rest
        sizes = array_at(extents, rank), array_at(strides, rank - 1)
        sizes += array_at(box, rank, c_uint32), array_at(steps, rank, c_uint32)
        ctypes.memmove(
            place, self.device.encode_tensor_map(type, data, *sizes, *modes), 128
        )

    def cuLaunchKernelEx(self, kernel, params, stream, shared, cluster, joint, *sizes):
        kernel = self.objects[kernel]
        opted = CONSTANTS["CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES"]
        if shared > kernel.get((opted, self.current), 48 << 10):
            return INVALID_VALUE
        function = kernel["function"]
        places = array_at(params, len(function.param_sizes))
        values = list(map(ctypes.string_at, places, function.param_sizes))
        shape = sizes[:3], sizes[3:], shared, values, bool(joint), cluster
        self.launches.append((function.name, self.current, stream))
        self.queue(stream, lambda: self.device.launch(function, *shape))
        return 0

    def cudaMalloc(self, place, size):
        put(place, self.alloc(size))

    def cudaFree(self, address):
        self.finish()
        self.device.free(address)

    def cudaMemcpy(self, to, source, size, kind):
        copy = {1: self.cuMemcpyHtoDAsync, 2: self.cuMemcpyDtoHAsync}[kind]
        copy(to, source, size, LEGACY_STREAM)
        self.run(LEGACY_STREAM)
