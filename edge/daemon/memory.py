import ctypes
import mmap

import psutil

COMPILERS = ("llvmlite", "onnx")


def release_compilers() -> None:
    """Loading a model reads in some 70 MB of compilers' code that running it does not need.

    Only pages that are plain copies of a file are let go, so any that are needed come back.
    """
    madvise = ctypes.CDLL(None).madvise
    madvise.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    for mapping in psutil.Process().memory_maps(grouped=False):
        name = mapping.path.rpartition("/")[2]
        unchanged = "w" not in mapping.perms and not (mapping.anonymous or mapping.swap)
        if unchanged and any(compiler in name for compiler in COMPILERS):
            madvise(int(mapping.addr.partition("-")[0], 16), mapping.size, mmap.MADV_DONTNEED)
