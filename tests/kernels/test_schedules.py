import pytest
import torch

from warpsight.kernels.upstream.libraries import LibraryNeeded
from warpsight.kernels.upstream.schedules import paged_tasks, queries_by_key


def test_paged_tasks_are_shared_out_evenly_and_end_past_the_last_query():
    lengths = torch.tensor([[600], [1], [512]])  # three, one and two tasks
    assert paged_tasks(lengths, 64, 4).tolist() == [[0, 0], [0, 2], [2, 0], [2, 1], [3, 0]]
    assert paged_tasks(torch.tensor([[1, 300]]), 64, 2).tolist() == [[0, 0], [1, 0], [2, 0]]
    assert paged_tasks(torch.tensor([[5]]), 64, 2).tolist() == [[0, 0], [1, 0], [1, 0]]
    with pytest.raises(LibraryNeeded):
        paged_tasks(lengths, 64, 4, torch.arange(3))


@pytest.mark.parametrize("counts", [None, torch.tensor([[[2, 0, 1, 3, 3], [1, 1, 3, 0, 2]]])])
def test_each_key_block_lists_the_query_blocks_that_look_at_it(counts):
    keys = torch.rand(1, 2, 5, 4, generator=torch.Generator().manual_seed(0)).argsort()[..., :3]
    offsets, queries, buckets, _ = queries_by_key(
        keys, 2, 4, bucket_size_blocks=3, q2k_block_nums=counts
    )
    assert (buckets, offsets.shape) == (2, (1, 2, 2, 5))
    for head, bucket, key in torch.cartesian_prod(*map(torch.arange, (2, 2, 4))).tolist():
        start, end = offsets[0, head, bucket, key : key + 2]
        assert queries[0, head, start:end].tolist() == [
            query
            for query in range(5)[3 * bucket :][:3]
            if key in keys[0, head, query, : 2 if counts is None else counts[0, head, query]]
        ]
