"""Reaching one block, and verifying in another process."""

import pytest

from warpsight.jobs.follow import follow_block, is_followed
from warpsight.jobs.prepare import prepare
from warpsight.jobs.verify_apart import verify_apart
from warpsight.sim.errors import InputError


@pytest.mark.slow
def test_a_block_that_the_sample_leaves_out_is_followed():
    job = prepare("gemm", {})
    sample = job.simulate()
    block = next(b for b in sample.blocks["block"][::-1].tolist() if not is_followed(sample, b))
    assert is_followed(follow_block(job, block), block)


@pytest.mark.slow
def test_the_refusal_of_the_child_reaches_the_caller():
    with pytest.raises(InputError, match=r"^M=100 is not a multiple"):
        verify_apart("gemm", {"M": 100}, None, print)
