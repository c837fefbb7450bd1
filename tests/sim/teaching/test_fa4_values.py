"""The real fa4 and the NumPy walk that explains it, held together."""

from itertools import product

import numpy as np
import pytest

from warpsight import InputError
from warpsight.jobs.online_softmax import BLOCKS, prepare_fa4
from warpsight.sim.teaching.correction import rescales
from warpsight.sim.teaching.fa4_values import Computed, with_threshold
from warpsight.sim.teaching.heat_maps import heat_maps
from warpsight.sim.teaching.softmax import ALPHA, CLASSIC, FA4, INPUTS, make_inputs, walk


@pytest.fixture(scope="module")
def kernel():
    return prepare_fa4()


@pytest.mark.parametrize(
    ("kind", "threshold"),
    [
        pytest.param(*case, marks=() if FA4 in case else pytest.mark.slow)
        for case in product(INPUTS, (CLASSIC, 3, FA4))
    ],
)
def test_the_kernel_votes_and_computes_as_the_walk_does(kernel, kind, threshold):
    inputs = make_inputs(kind, BLOCKS)
    computed, walked = kernel.compute(inputs, threshold), walk(inputs, threshold)
    np.testing.assert_array_equal(computed.votes, walked.votes)
    assert len(rescales(computed.run, sm=computed.run.ctas["sm"][0])) == walked.votes.sum()

    for block, state in enumerate(walked.states):
        scores = np.hsplit(inputs.scores, BLOCKS)[block]
        weights = np.exp2((scores - state.reference[:, None]) * ALPHA)
        np.testing.assert_allclose(computed.scores[block], scores, atol=1e-3)
        np.testing.assert_allclose(computed.weights[block], weights, rtol=1e-3, atol=1e-7)
        means = (each / state.total[:, None] for each in (computed.outputs[block], state.output))
        np.testing.assert_allclose(*means, atol=2e-3)
    np.testing.assert_allclose(computed.result, walked.result, atol=3e-3)


@pytest.mark.slow
def test_the_kernel_overflows_at_a_threshold_that_fp16_cannot_hold(kernel):
    assert not np.isfinite(kernel.compute(make_inputs("rising", BLOCKS), 20).result).all()


def test_a_kernel_without_the_threshold_is_refused(kernel):
    with pytest.raises(InputError, match="threshold of 8"):
        with_threshold(with_threshold(kernel.decoded, CLASSIC), 3)


def test_a_heat_map_keeps_an_outlier_and_an_overflow_in_their_places():
    scores, weights, outputs = np.zeros((3, 2, 4, 4))  # two blocks of 4 × 4
    scores[1, 0, 3], weights[0, 3, 0] = 4.5 / ALPHA, 2
    outputs[0, 0, 2], outputs[1, 2, 1] = -64, np.nan
    s, p, o = heat_maps(Computed(scores, weights, outputs, None, None), rows=2, columns=2)
    np.testing.assert_allclose(s.shades, [[0, 0, 0, 0.9], [0, 0, 0, 0]])
    assert p.shades.tolist() == [[0, 0, 0, 0], [0.5, 0, 0, 0]]
    assert o.shades.tolist() == [[0, 0.5, 0, 0], [0, 0, 1, 0]]
    assert [(each.low, each.high) for each in (s, p)] == [("0", "5"), ("1/64", "256")]
