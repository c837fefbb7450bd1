"""Top-k and sorting. Most of the tests hold the library against torch, and now do so for these."""

from typing import Any

from references.reference import Data, Reference


def _top_k(scores: Any, k: int, outputs: Data) -> None:
    values, indices = scores.topk(k)
    outputs["values"].copy_(values)
    outputs["indices"].copy_(indices)


def _stable_sort(_: Any, config: Data, buffers: Data) -> None:
    values, order = buffers["values"].sort(descending=True, stable=True)
    buffers["values"].copy_(values)
    buffers["indices"].copy_(buffers["indices"].gather(1, order))


def _in_any_order(module: Any, config: Data, *rest: Data) -> None:
    module.compare_outputs(config | {"deterministic": False}, *rest)


_TOP_K = {"run_reference": lambda _, config, data, out: _top_k(data["scores"], config["k"], out)}
REFERENCES = {
    "radix_topk_single_cta": Reference(test=_TOP_K),
    "radix_topk_multi_cta": Reference(
        test=_TOP_K | {"compare_outputs": _in_any_order},
        remark="The order of the results is not compared.",
    ),
    "filtered_topk": Reference(test=_TOP_K),
    "stable_sort_topk_by_value": Reference(test={"run_reference": _stable_sort}),
    "fast_topk_clusters": Reference(
        is_ours=True,
        test={"run_reference": lambda _, data, out: _top_k(data["logits"], data["k"], out)},
    ),
}
