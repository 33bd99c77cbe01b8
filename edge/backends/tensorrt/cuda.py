"""The CUDA runtime, called directly: NVIDIA's Python bindings must match the board's CUDA."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from cffi import FFI

from edge.errors import BackendError

TYPES = """
typedef int cudaError_t;
typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;
typedef struct CUgraph_st *cudaGraph_t;
typedef struct CUgraphExec_st *cudaGraphExec_t;
struct cudaDeviceProp { char name[256]; char rest[3840]; };
enum cudaMemcpyKind { cudaMemcpyHostToDevice = 1, cudaMemcpyDeviceToHost = 2 };
enum cudaStreamCaptureMode { cudaStreamCaptureModeThreadLocal = 1 };
enum cudaDeviceAttr {
    cudaDevAttrMultiProcessorCount = 16,
    cudaDevAttrIntegrated = 18,
    cudaDevAttrComputeCapabilityMajor = 75,
    cudaDevAttrComputeCapabilityMinor = 76
};
#define cudaHostAllocDefault 0
#define cudaHostAllocMapped 2
#define cudaStreamNonBlocking 1
"""
FUNCTIONS = """
const char *cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetLastError(void);
cudaError_t cudaRuntimeGetVersion(int *version);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device);
cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device);
cudaError_t cudaHostAlloc(void **host, size_t size, unsigned int flags);
cudaError_t cudaHostGetDevicePointer(void **device, void *host, unsigned int flags);
cudaError_t cudaFreeHost(void *host);
cudaError_t cudaMalloc(void **device, size_t size);
cudaError_t cudaFree(void *device);
cudaError_t cudaMemcpyAsync(
    void *to, const void *from, size_t size, enum cudaMemcpyKind kind, cudaStream_t stream);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned int flags);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph);
cudaError_t cudaGraphInstantiateWithFlags(
    cudaGraphExec_t *executable, cudaGraph_t graph, unsigned long long flags);
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable);
cudaError_t cudaEventCreate(cudaEvent_t *event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end);
cudaError_t cudaEventDestroy(cudaEvent_t event);
"""
ffi = FFI()
ffi.cdef(TYPES + FUNCTIONS)
DEVICE = 0  # CUDA_VISIBLE_DEVICES says which GPU that is.


@dataclass(frozen=True)
class Gpu:
    """An `integrated` GPU, as on every Jetson, shares its memory with the processor."""

    name: str
    capability: str
    multiprocessors: int
    integrated: bool
    cuda: str


class Cuda:
    """Every call's status is checked. `library` also holds the constants."""

    def __init__(self, library: Any) -> None:
        self.library = library

    def call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self.library, function)(*arguments):
            self.library.cudaGetLastError()  # Or TensorRT would take it for its own next call's.
            reason = ffi.string(self.library.cudaGetErrorString(status))
            raise BackendError(
                f"{function} failed with CUDA error {status}: {cast(bytes, reason).decode()}"
            )

    def get(self, function: str, c_type: str, *arguments: Any) -> Any:
        """For the functions that write their result through their first argument."""
        result = ffi.new(f"{c_type} *")
        self.call(function, result, *arguments)
        return result[0]

    def gpu(self) -> Gpu:
        def attribute(name: str) -> int:
            number = getattr(self.library, f"cudaDevAttr{name}")
            return int(self.get("cudaDeviceGetAttribute", "int", number, DEVICE))

        properties = self.get("cudaGetDeviceProperties", "struct cudaDeviceProp", DEVICE)
        major, minor = divmod(self.get("cudaRuntimeGetVersion", "int"), 1000)
        return Gpu(
            name=cast(bytes, ffi.string(properties.name)).decode(),
            capability=f"{attribute('ComputeCapabilityMajor')}.{attribute('ComputeCapabilityMinor')}",
            multiprocessors=attribute("MultiProcessorCount"),
            integrated=bool(attribute("Integrated")),
            cuda=f"{major}.{minor // 10}",
        )


def open_cuda() -> Cuda:
    """The first CUDA runtime that the driver accepts."""
    problem = "libcudart was not found; install JetPack's or the CUDA toolkit's runtime"
    for library in _libraries():
        cuda = Cuda(library)
        try:
            cuda.call("cudaSetDevice", DEVICE)
        except BackendError as error:
            problem = (
                f"{error}; check the driver, and that this user is in the groups video and render"
            )
        else:
            return cuda
    raise BackendError(f"no GPU can be used: {problem}")


def address(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))


def _libraries() -> Iterator[Any]:
    for name in ("libcudart.so.13", "libcudart.so.12"):
        from_pip = (
            each for folder in sys.path for each in Path(folder).glob(f"nvidia/*/lib/{name}")
        )
        for candidate in (name, f"/usr/local/cuda/lib64/{name}", *from_pip):
            with suppress(OSError):
                yield ffi.dlopen(str(candidate))
