"""What a cubin's launch hands to CUDA's driver. A recorder stands in for the library."""

import ctypes
import json

import torch

from warpsight.kernels.hardware.runner import cuda_driver


def test_each_parameter_and_the_geometry_reach_the_driver(tmp_path, monkeypatch):
    calls = {}
    monkeypatch.setattr(cuda_driver, "_call", lambda name, *args: calls.update({name: args}))
    how = {"name": "k", "shared_bytes": 999, "grid": [6, 2, 1], "cluster": [2, 1, 1], "threads": 64}
    (tmp_path / "plain.json").write_text(json.dumps(how))
    (tmp_path / "plain.cubin").write_bytes(b"")
    x = torch.zeros(8, 16)
    box = {"dtype": 7, "dims": [16, 8], "strides": [64], "box": [16, 4], "swizzle": 2}
    arguments = [
        {"kind": "map", "tensor": "x", "offset": 0, "l2_promotion": 2, **box},
        {"kind": "tensor", "tensor": "x"},
        {"kind": "bits", "value": -2},
        {"kind": "scratch", "value": 0},
    ]
    launch = cuda_driver.load_cubin(tmp_path / "plain", arguments, {"x": x})
    launch(1234)

    into, dtype, rank, address, dims, strides, *_ = calls["cuTensorMapEncodeTiled"]
    assert (dtype, rank, address.value, dims[:], strides[0]) == (7, 2, x.data_ptr(), [16, 8], 64)
    config, _, pointers, _ = calls["cuLaunchKernelEx"]
    assert ctypes.addressof(into._obj) == pointers[0] and pointers[0] % 64 == 0
    words = [ctypes.c_int64.from_address(pointer).value for pointer in pointers[1:]]
    assert words == [x.data_ptr(), -2, 0, 1234]
    config = config._obj
    assert (config.grid[:], config.block[:], config.shared_bytes) == ([6, 2, 1], [64, 1, 1], 999)
    assert config.attribute_count == 1
