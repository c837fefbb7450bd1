import torch
from tvm.script import tirx as T

import warpsight
from warpsight import Launch


@T.prim_func
def swap_and_double(x: T.Buffer((64,), "bfloat16"), y: T.Buffer((64,), "bfloat16")):
    T.device_entry()
    _ = T.cta_id([1])
    lane = T.thread_id([32])
    word = T.local_scalar("uint32")
    T.ptx.ld.global_.b32(word, x.ptr_to([2 * lane]))
    pair = T.meta_var(T.reinterpret("bfloat16x2", word))
    low, high = T.meta_var([T.Shuffle([pair], [n]) for n in range(2)])
    swapped = T.meta_var(T.Shuffle([high, low + low], [0, 1]))
    T.ptx.st.global_.b32(y.ptr_to([2 * lane]), T.reinterpret("uint32", swapped))


def test_the_halves_of_a_register_can_be_picked_and_packed_again():
    def reference(x):
        return torch.stack([x[1::2], 2 * x[::2]], dim=1).flatten()

    run = warpsight.verify(Launch(swap_and_double, outputs=("y",), reference=reference))
    assert (run.verification.status, run.verification.relative_error) == ("right", 0)
