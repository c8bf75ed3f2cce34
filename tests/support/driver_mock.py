"""What the mocks of both vendors' drivers share: streams, events and memory.

Work waits in its stream until something synchronises, as late as a driver may, so a
missing wait or a missing order between streams gives a wrong result.
"""

import ctypes
from collections import Counter, defaultdict, deque
from ctypes import c_int32, c_uint64
from itertools import count

INVALID_VALUE, INJECTED = 1, 999
LEGACY_STREAM = 1

_HANDLER = ctypes.CFUNCTYPE(c_int32, ctypes.c_char_p, ctypes.POINTER(c_uint64), c_int32)


def put(address, value, type=c_uint64):
    type.from_address(address).value = value


def array_at(address, length, type=c_uint64):
    return list((type * length).from_address(address))


class StreamMock:
    """A method stands for the function of its name in `library`, which calls it.

    The call with the number `failing` fails. `faults` collects the caller's mistakes.
    """

    def __init__(self, library, device):
        self.device = device
        self.calls, self.faults, self.failing = [], [], None
        self.launches, self.loaded = [], []
        self.homes, self.managed, self.temporary = {}, set(), set()
        self.objects, self.handles = {}, count(1 << 20)
        self.queues, self.issued, self.done = defaultdict(deque), Counter(), Counter()
        self._handler = _HANDLER(self._handle)
        ctypes.CDLL(str(library)).mock_install(self._handler)

    def _handle(self, name, words, length):
        name = name.decode().removesuffix("_v2")
        self.calls.append(name)
        if len(self.calls) - 1 == self.failing:
            return INJECTED
        try:
            return getattr(self, name)(*words[:length]) or 0
        except Exception as error:
            self.faults.append((name, error))
            return INJECTED

    def _new(self, place, thing):
        handle = next(self.handles)
        self.objects[handle] = thing
        put(place, handle)

    def alloc(self, size, gpu=0):
        address = self.device.alloc(size)
        self.homes[range(address, address + size)] = gpu
        return address

    def queue(self, stream, work):
        stream = stream or LEGACY_STREAM
        self.queues[stream].append(work)
        self.issued[stream] += 1

    def run(self, stream, upto=None):
        stream = stream or LEGACY_STREAM
        while self.done[stream] < (self.issued[stream] if upto is None else upto):
            self.done[stream] += 1
            self.queues[stream].popleft()()

    def finish(self):
        for stream in list(self.queues):
            self.run(stream)

    def home_of(self, address):
        """The range of the allocation that holds an address, or None."""
        return next((span for span in self.homes if address in span), None)

    def lend(self, place, size):
        """Memory of the `current` GPU, which must be given back."""
        assert size
        address = self.alloc(size, self.current)
        self.temporary.add(address)
        put(place, address)

    def upload(self, to, source, size, stream):
        self.queue(
            stream, lambda: self.device.write(to, ctypes.string_at(source, size))
        )

    def download(self, to, source, size, stream):
        self.queue(
            stream, lambda: ctypes.memmove(to, self.device.read(source, size), size)
        )

    def fill(self, to, byte, size, stream):
        self.queue(stream, lambda: self.device.write(to, bytes([byte]) * size))

    def new_event(self, place, flags):
        self._new(place, None)

    def record_event(self, event, stream):
        self.objects[event] = stream, self.issued[stream or LEGACY_STREAM]

    def await_event(self, stream, event, flags):
        other, upto = self.objects[event]
        self.queue(stream, lambda: self.run(other, upto))

    def drop(self, event):
        del self.objects[event]
