"""The engine against what an H100 left in memory, as benchmarks/instructions recorded it."""

from pathlib import Path

import numpy as np
import pytest

from tests.sim.values.arithmetic.hopper_kernels import CASES
from warpsight.sim.frontends.tirx import tracer
from warpsight.sim.gpu import load_gpu
from warpsight.sim.values.execution import Executable

RECORDED = dict(np.load(Path(__file__).with_name("h100_kernels.npz")))


@pytest.mark.parametrize("name", CASES)
def test_a_kernel_leaves_what_it_does_on_the_card(name):
    launch, tensors = CASES[name]()
    memory = {key: tensor.view(np.uint8).ravel() for key, tensor in tensors.items()}
    execution = Executable(tracer.decode(launch, "sm_90a")).run(memory, load_gpu("h100"))
    assert execution.fault is None
    ours, cards = tensors["Y"], RECORDED[name]
    if name == "calls":  # a NaN that comes from a bfloat16 may be any
        ours = np.where((ours == 0x7FFFFFFF) & (cards == 0x7FFF0000), cards, ours)
    elif name.startswith("wgmma f32"):  # PTX does not give a zero sum's sign
        ours, cards = ours.view(np.float32), cards.view(np.float32)
    np.testing.assert_array_equal(ours, cards)
