"""Stand-ins for the libraries' small schedules, whose values steer a kernel.

Each gives a valid schedule, as the kernel that reads it defines one. The library's own may order or
share out the same work otherwise, so a report on such a launch says that it was made here.
"""

from bisect import bisect_right
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from typing import Any

import torch

from warpsight.kernels.upstream.libraries import LibraryNeeded, ceil_div

SPLIT_KV = 256  # the keys in one task of DeepGEMM's paged kernels


def paged_tasks(
    context_lens: torch.Tensor, page_size: int, sms: int, indices: torch.Tensor | None = None
) -> torch.Tensor:
    """Even shares of the tasks. Row n has SM n's first, as (query, split), and the last the end.

    `context_lens` has a row of queries for each request. All of them see the last one's context.
    """
    if indices is not None:
        raise LibraryNeeded("DeepGEMM's schedule for requests of varying length")
    splits = [ceil_div(row[-1], SPLIT_KV) for row in context_lens.tolist() for _ in row]
    firsts = [0, *accumulate(splits)]  # each query's first task
    share, spare = divmod(firsts[-1], sms)
    tasks = [sm * share + min(sm, spare) for sm in range(sms + 1)]
    queries = [bisect_right(firsts, task) - 1 for task in tasks]
    rows = [(query, task - firsts[query]) for task, query in zip(tasks, queries, strict=True)]
    return torch.tensor(rows, dtype=torch.int32)


def queries_by_key(
    keys: torch.Tensor,
    fixed_count: int,
    key_blocks: int,
    *,
    bucket_size_blocks: int,
    q2k_block_nums: torch.Tensor | None = None,
) -> tuple[torch.Tensor, torch.Tensor, int, int]:
    """Turns block-sparse attention's lists round: the query blocks that look at each key block.

    `keys[batch, head, query]` lists key blocks, of which the first so many count. Queries come in
    buckets, and `offsets[batch, head, bucket, key]` is where a key's list starts in the head's.
    """
    *heads, query_blocks, slots = keys.shape
    buckets, queries = ceil_div(query_blocks, bucket_size_blocks), torch.arange(query_blocks)
    counts = torch.full((*heads, query_blocks), fixed_count)
    counts = counts if q2k_block_nums is None else q2k_block_nums
    lists = buckets * key_blocks  # of a head. Slots that do not count go to one more, at the end
    list_of = keys + (queries // bucket_size_blocks * key_blocks)[:, None]
    list_of = list_of.where(torch.arange(slots) < counts[..., None], lists).flatten(-2)
    ordered, slot = list_of.sort(stable=True)
    bounds = (torch.arange(buckets)[:, None] * key_blocks + torch.arange(key_blocks + 1)).flatten()
    offsets = torch.searchsorted(ordered, bounds.expand(*heads, -1).contiguous())
    return offsets.view(*heads, buckets, -1).int(), (slot // slots).int(), buckets, key_blocks


_SCHEDULES: dict[str, tuple[Callable[..., Any], str]] = {
    "get_paged_mqa_logits_metadata": (
        paged_tasks,
        "Warpsight shared the work out evenly among the SMs, in place of DeepGEMM's scheduler.",
    ),
    "_build_bucketed_k2q_csr": (
        queries_by_key,
        "Warpsight listed each key block's query blocks in rising order, in place of cuDNN.",
    ),
}


def schedules(notes: set[str]) -> dict[str, Callable[..., Any]]:
    """By the libraries' names. Each adds its note when it is called."""

    def call(function: Callable[..., Any], note: str, *args: Any, **kwargs: Any) -> Any:
        notes.add(note)
        return function(*args, **kwargs)

    return {name: partial(call, *entry) for name, entry in _SCHEDULES.items()}
