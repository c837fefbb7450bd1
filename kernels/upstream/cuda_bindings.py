"""A stand-in for the part of NVIDIA's `cuda.bindings` that encodes a tensor map."""

import ctypes
from types import SimpleNamespace
from typing import Any

from warpsight.standin.driver import Driver

MAP_WORDS = 16
_ENUMS = {  # each in the order of its values
    ("CUtensorMapDataType", "DATA_TYPE"): "UINT8 UINT16 UINT32 INT32 UINT64 INT64 FLOAT16 FLOAT32 "
    "FLOAT64 BFLOAT16 FLOAT32_FTZ TFLOAT32 TFLOAT32_FTZ 16U4_ALIGN8B 16U4_ALIGN16B 16U6_ALIGN16B",
    ("CUtensorMapInterleave", "INTERLEAVE"): "NONE",
    ("CUtensorMapSwizzle", "SWIZZLE"): "NONE 32B 64B 128B",
    ("CUtensorMapL2promotion", "L2_PROMOTION"): "NONE L2_64B L2_128B L2_256B",
    ("CUtensorMapFloatOOBfill", "FLOAT_OOB_FILL"): "NONE",
}


def cuda_bindings(driver: Driver) -> dict[str, Any]:
    def encode(*args: Any) -> tuple[int, SimpleNamespace]:
        words = (ctypes.c_uint64 * MAP_WORDS)()
        status = driver.through_ctypes(ctypes.addressof(words), *args)
        return status, SimpleNamespace(opaque=list(words))

    enums = {
        enum: SimpleNamespace(
            **{f"CU_TENSOR_MAP_{prefix}_{name}": value for value, name in enumerate(names.split())}
        )
        for (enum, prefix), names in _ENUMS.items()
    }
    return enums | {
        "cuTensorMapEncodeTiled": encode,
        "CUresult": SimpleNamespace(CUDA_SUCCESS=0),
        "cuuint32_t": int,
        "cuuint64_t": int,
    }
