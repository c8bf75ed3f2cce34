"""The Python half of tests/hip/mock_hip.c: a strict HIP runtime over the emulator."""

import ctypes
from ctypes import c_int32
from functools import partialmethod

from cotile.arch import AMD_GPUS
from cotile.backends.amd.host.copier import copier_module
from cotile.runtime.hip.driver import copier_hsaco
from cotile.sim.amd import Device, param_sizes

from .driver_mock import INVALID_VALUE, LEGACY_STREAM, StreamMock, array_at, put
from .gpu_arrays import ROCM

NO_DEVICE = 100
UNREGISTERED, DEVICE, MANAGED = 0, 2, 3


class MockHip(StreamMock):
    """`chips` has each GPU's `gcnArchName`. It runs the kernels that it has `learnt`.

    Unless it `knows_host`, asking it about host memory is an error. `error` is the one
    that `hipGetLastError` would give.
    """

    dlpack_type = ROCM

    def __init__(
        self,
        library,
        chips=("gfx942:sramecc+:xnack-",),
        *,
        version=70125424,
        knows_host=True,
    ):
        gpu = AMD_GPUS[chips[0].partition(":")[0] if chips else "gfx942"]
        super().__init__(library, Device(gpu))
        self.chips, self.version, self.knows_host = chips, version, knows_host
        self.current, self.error = 0, 0
        self.learnt = {copier_hsaco(gpu): copier_module(gpu).functions}

    def learn(self, kernel):
        self.learnt[kernel.binary] = kernel.code.stages.device.functions
        return kernel

    def _handle(self, name, words, length):
        status = super()._handle(name, words, length)
        self.error = status or self.error
        return status

    def queue(self, stream, work):
        assert stream != LEGACY_STREAM, "ROCm 6.0 would take this for an address"
        super().queue(stream, work)

    hipMalloc = StreamMock.lend
    hipMemcpyHtoDAsync = StreamMock.upload
    hipMemcpyDtoHAsync = StreamMock.download
    hipMemsetD8Async = StreamMock.fill
    hipStreamSynchronize = StreamMock.run
    hipEventCreateWithFlags = StreamMock.new_event
    hipEventRecord = StreamMock.record_event
    hipStreamWaitEvent = StreamMock.await_event
    hipEventDestroy = hipModuleUnload = StreamMock.drop

    def hipGetLastError(self, _):
        self.error = 0

    def hipRuntimeGetVersion(self, place):
        put(place, self.version, c_int32)

    def hipGetDeviceCount(self, place):
        put(place, len(self.chips), c_int32)
        return 0 if self.chips else NO_DEVICE

    def hipGetDevice(self, place):
        put(place, self.current, c_int32)

    def hipSetDevice(self, gpu):
        self.current = range(len(self.chips))[gpu]

    def hipGetDevicePropertiesR0600(self, place, gpu):
        name = self.chips[gpu].encode() + b"\0"
        ctypes.memmove(place, name, len(name))

    def hipPointerGetAttributes(self, kind, gpu, is_managed, address):
        home, answers = self.home_of(address), (UNREGISTERED, -2, False)
        if home is not None:
            managed = home.start in self.managed
            answers = MANAGED if managed else DEVICE, self.homes[home], managed
        elif not self.knows_host:
            return INVALID_VALUE
        for place, answer in zip((kind, gpu, is_managed), answers, strict=True):
            put(place, answer, c_int32)
        return 0

    def hipFree(self, address):
        self.finish()
        self.temporary.remove(address)
        self.device.free(address)

    def hipModuleLoadData(self, place, code):
        assert code % 8 == 0
        head = ctypes.string_at(code, 64)
        alike = (known for known in self.learnt if known.startswith(head))
        (hsaco,) = (c for c in alike if ctypes.string_at(code, len(c)) == c)
        self.loaded.append(self.current)
        self._new(place, (self.current, self.learnt[hsaco]))

    def hipModuleGetFunction(self, place, module, name):
        gpu, functions = self.objects[module]
        (function,) = (
            f for f in functions if f.name.encode() == ctypes.string_at(name)
        )
        self._new(place, (gpu, function))

    def _launch(self, cooperative, handle, params, stream, shared, *extents):
        gpu, function = self.objects[handle]
        assert gpu == self.current, "a module belongs to one device"
        sizes = param_sizes(function)
        values = list(map(ctypes.string_at, array_at(params, len(sizes)), sizes))
        shape = extents[:3], extents[3:], shared, values, cooperative
        self.launches.append((function.name, gpu, stream))
        self.queue(
            stream, lambda: self.device.launch([function], function.name, *shape)
        )

    hipModuleLaunchKernel = partialmethod(_launch, False)
    hipModuleLaunchCooperativeKernel = partialmethod(_launch, True)
