"""A stand-in for the CUDA runtime. Work waits on its stream until that is synchronised."""

import itertools
import math
import threading
import time
from collections import Counter

import numpy as np

from edge.backends.tensorrt.cuda import address, ffi

CONSTANTS = ffi.dlopen(None)
current = None


def device_floats(start, shape):
    size_bytes = 4 * math.prod(shape)
    assert current.holds(current.on_device, start, size_bytes), "the GPU cannot reach this memory"
    return np.frombuffer(ffi.buffer(ffi.cast("char *", start), size_bytes), np.float32).reshape(
        shape
    )


def launch_kernel(stream, kernel):
    def run():
        if not current.kernels_do_nothing:
            kernel()

    current.enqueue(stream, run)


class CudaRuntime:
    """`failing` names the calls that return an error; `live` holds all that is not yet freed."""

    def __init__(self, integrated):
        global current
        current = self
        self.name, self.integrated = "Stand-in GPU", integrated
        self.failing, self.kernels_do_nothing, self.spoil_graphs = set(), False, False
        self.calls, self.threads, self.live = Counter(), set(), {}
        self.on_device, self.pinned, self.capturing = {}, {}, {}
        self._handles = itertools.count(0x1000)

    def __getattr__(self, name):
        if not hasattr(type(self), f"_{name}"):
            return getattr(CONSTANTS, name)

        def call(*arguments):
            self.calls[name] += 1
            self.threads.add(threading.get_ident())
            if name in self.failing and name != "cudaStreamEndCapture":
                return 719
            return getattr(self, f"_{name}")(*arguments) or 0

        return call

    @staticmethod
    def holds(allocations, start, size_bytes):
        return any(
            base <= start and start + size_bytes <= base + size
            for base, size in allocations.items()
        )

    def enqueue(self, stream, work):
        self.capturing.get(stream, self.live[stream]).append(work)

    def _create(self, result, content):
        handle = next(self._handles)
        result[0], self.live[handle] = ffi.cast("void *", handle), content

    def _allocate(self, result, size, *kinds):
        room = np.full(size + 256, 0x3C, np.uint8)
        start = room.ctypes.data + -room.ctypes.data % 256
        result[0], self.live[start] = ffi.cast("void *", start), room
        for kind in kinds:
            kind[start] = size

    def _free(self, handle):
        del self.live[address(handle)]
        for kind in (self.on_device, self.pinned):
            kind.pop(address(handle), None)

    _cudaFree = _cudaFreeHost = _cudaStreamDestroy = _cudaEventDestroy = _free
    _cudaGraphDestroy = _cudaGraphExecDestroy = _free

    def _cudaGetErrorString(self, status):
        return ffi.new("char[]", b"unspecified launch failure")

    def _cudaGetLastError(self):
        pass

    def _cudaSetDevice(self, device):
        assert device == 0

    def _cudaRuntimeGetVersion(self, version):
        version[0] = 12060

    def _cudaGetDeviceProperties(self, properties, device):
        properties.name = self.name.encode()

    def _cudaDeviceGetAttribute(self, value, attribute, device):
        value[0] = {16: 8, 18: self.integrated, 75: 8, 76: 7}[attribute]

    def _cudaHostAlloc(self, host, size, flags):
        mapped = [self.on_device] if flags & CONSTANTS.cudaHostAllocMapped else []
        self._allocate(host, size, self.pinned, *mapped)

    def _cudaHostGetDevicePointer(self, device, host, flags):
        device[0] = host
        return int(address(host) not in self.on_device)

    def _cudaMalloc(self, device, size):
        self._allocate(device, size, self.on_device)

    def _cudaMemcpyAsync(self, to, source, size, kind, stream):
        host, device = (source, to) if kind == CONSTANTS.cudaMemcpyHostToDevice else (to, source)
        assert self.holds(self.pinned, address(host), size)
        assert self.holds(self.on_device, address(device), size)
        self.enqueue(address(stream), lambda: ffi.memmove(to, source, size))

    def _cudaStreamCreateWithFlags(self, stream, flags):
        self._create(stream, [])

    def _cudaStreamSynchronize(self, stream):
        assert address(stream) not in self.capturing
        queue = self.live[address(stream)]
        while queue:
            queue.pop(0)()

    def _cudaStreamBeginCapture(self, stream, mode):
        self.capturing[address(stream)] = []

    def _cudaStreamEndCapture(self, stream, graph):
        captured = self.capturing.pop(address(stream))
        if "cudaStreamEndCapture" in self.failing:
            return 901
        return self._create(graph, captured)

    def _cudaGraphInstantiateWithFlags(self, executable, graph, flags):
        self._create(executable, list(self.live[address(graph)]))

    def _cudaGraphLaunch(self, executable, stream):
        for work in self.live[address(executable)]:
            self.enqueue(address(stream), work)
        if self.spoil_graphs:
            smallest = min(self.on_device, key=self.on_device.get)
            self.enqueue(address(stream), lambda: device_floats(smallest, (1,)).fill(7))

    def _cudaEventCreate(self, event):
        self._create(event, None)

    def _cudaEventRecord(self, event, stream):
        self.enqueue(
            address(stream), lambda: self.live.update({address(event): time.perf_counter()})
        )

    def _cudaEventElapsedTime(self, ms, start, end):
        ms[0] = 1e3 * (self.live[address(end)] - self.live[address(start)])
