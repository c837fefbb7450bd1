"""What a bundle is told about a kernel's parameters."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest
from tvm.script import tirx as T

from tests.kernels.user_kernels import copy_by_map, counting
from warpsight.kernels.hardware.arguments import describe_arguments, given_arrays
from warpsight.kernels.hardware.runner.card import encoder_arguments
from warpsight.sim.errors import InputError
from warpsight.sim.launch import MAP_DTYPES, Launch, Tensor, TensorMap, map_from_arguments


@T.prim_func
def fill(activations: T.Buffer((32,), "float32"), fill_value: T.float32):
    T.device_entry()
    T.cta_id([1])
    thread = T.thread_id([32])
    activations[thread] = fill_value


def test_long_parameter_names_can_be_written_to_the_manifest():
    described = describe_arguments(Launch(fill, scalars={"fill_value": 2.0}))
    arguments, tensors = msgspec.json.decode(msgspec.json.encode(described))
    assert arguments[0] == {"kind": "tensor", "tensor": "activations"}
    assert list(tensors) == ["activations"]


def with_map(**changes):
    changed = msgspec.structs.replace(copy_by_map.tensor_maps["source"], **changes)
    return replace(copy_by_map, tensor_maps={"source": changed})


@pytest.mark.parametrize("dtype", sorted(set(MAP_DTYPES)))
def test_every_field_of_a_tensor_map_reaches_the_encoder(dtype):
    modes = {"rounds_to_tf32": dtype == "float32", "fills_with_nan": True}
    launch = with_map(dtype=dtype, swizzle=2, l2_promotion=1, offset=512, **modes)
    stated = launch.tensor_maps["source"]
    for field in msgspec.structs.fields(TensorMap):  # so that a new field cannot be overlooked
        assert getattr(stated, field.name) != field.default or field.name in (*modes, "is_dense")
    (argument, _), _ = msgspec.json.decode(msgspec.json.encode(describe_arguments(launch)))
    named, rank, start, *numbers = encoder_arguments(argument, 4096)
    assert "padded" not in named  # TVM has no such type
    encoded = map_from_arguments(named, rank, *numbers)
    assert msgspec.structs.replace(encoded, tensor="X", offset=start.value - 4096) == stated


def test_a_map_with_element_strides_is_not_encoded_without_them():
    with pytest.raises(InputError, match="element strides"):
        describe_arguments(with_map(is_dense=False))


def test_a_map_may_point_into_a_tensor_of_the_signature():
    assert describe_arguments(with_map(tensor="Y"))[1] == {"Y": Tensor((256,), "float32")}


@pytest.mark.parametrize("offset", [-16, 8, 1024])
def test_a_map_must_begin_in_its_tensor_and_be_aligned(offset):
    with pytest.raises(InputError, match="multiple of 16 within the 1,024 bytes of X"):
        describe_arguments(with_map(offset=offset))


def test_the_later_launches_of_a_workload_are_not_dropped():
    with pytest.raises(InputError, match="has 2 launches"):
        describe_arguments(replace(copy_by_map, then=[counting]))


def counters_from(array):
    launch = replace(counting, arrays={"counters": array})
    return given_arrays(launch, describe_arguments(launch)[1])["counters"]


def test_an_array_may_be_a_file(tmp_path):
    np.save(tmp_path / "counters.npy", np.arange(32))
    assert counters_from(tmp_path / "counters.npy").tolist() == list(range(32))


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.arange(31), r"shape \(32,\), and its array has \(31,\)"),
        (np.full(32, 2**31), "int32, which cannot hold 2147483648"),
        (np.full(32, 0.5), "cannot hold 0.5"),
    ],
)
def test_an_array_that_its_tensor_cannot_hold_is_refused(array, words):
    with pytest.raises(InputError, match=words):
        counters_from(array)
