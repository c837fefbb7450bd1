"""Reaching one block, and verifying in another process."""

import pytest

from tests.programs import always_sampling, op, program, round_gpu
from warpsight.jobs.follow import follow_block, is_followed
from warpsight.jobs.prepare import Job, prepare
from warpsight.jobs.verify_apart import verify_apart
from warpsight.sim.errors import InputError
from warpsight.sim.ir.ops import Hint


@pytest.mark.slow
def test_a_block_that_the_sample_leaves_out_is_followed():
    job = prepare("gemm", {})
    sample = job.simulate()
    block = next(b for b in sample.blocks["block"][::-1].tolist() if not is_followed(sample, b))
    assert is_followed(follow_block(job, block), block)


def test_a_followed_block_of_a_warm_launch_is_warm_too():
    job = Job("hints", {}, program(op(Hint), ctas=8), round_gpu(l2_warm=1))
    with always_sampling():
        assert not is_followed(job.simulate(), 5)
        run = follow_block(job, 5)
    assert is_followed(run, 5) and run.origin.method.endswith("warm L2")


@pytest.mark.slow
def test_the_refusal_of_the_child_reaches_the_caller():
    with pytest.raises(InputError, match=r"^M=100 is not a multiple"):
        verify_apart("gemm", {"M": 100}, None, print)
