"""Files written for apache-tvm 0.26."""

import linecache
import sys

import pytest
import torch
import tvm

import warpsight
from warpsight.sim.errors import InputError
from warpsight.sim.frontends.tirx.old_spellings import TRANSLATED, rewrite
from warpsight.sim.frontends.tirx.target import load_launch, notes_of
from warpsight.sim.frontends.tirx.tracer import trace
from warpsight.sim.ir.ops import Op
from warpsight.sim.ir.program import operations

KERNEL = """\
from tvm.script import tirx as T
from tvm.tirx.layout import tmem_datapath_layout
{imports}
def build():
    @T.prim_func
    def kernel(A: T.Buffer((32,), "float32")):
        T.device_entry()
        T.cta_id([1])
        T.thread_id([32])
        pool = T.SMEMPool()
        slot = pool.alloc((1,), "uint32")
        bars = pool.alloc((1,), "uint64")
        pool.commit()
        value = T.alloc_local((1,), "uint64")
        bar = T.meta_var(bars.ptr_to([0]))
        {body}
    return kernel
"""
COMMIT = "tcgen05.commit.cta_group__{}.mbarrier__arrive__one.shared__cluster"
# After `T.ptx.`, each old call and the new one.
SAME = {
    "setmaxnreg(True, 240)": "setmaxnreg.inc.sync.aligned.u32(240)",
    "fence('sc', 'gpu')": "fence.sc.gpu()",
    "fence.mbarrier_init()": "fence.mbarrier_init.release.cluster()",
    "fence.proxy_async('shared::cta')": "fence.proxy.async_.shared__cta()",
    "mbarrier.init(bar, 3)": "mbarrier.init.shared.b64(bar, T.uint32(3))",
    "mbarrier.arrive(bar)": "mbarrier.arrive.shared.b64(bar, T.uint32(1))",
    "mbarrier.arrive.expect_tx(bar, 64)": "mbarrier.arrive.expect_tx.shared.b64(bar, T.uint32(64))",
    "cp_async.bulk.commit_group()": "cp.async_.bulk.commit_group()",
    "cp_async.bulk.wait_group(1)": "cp.async_.bulk.wait_group.read(1)",
    "cp_async.bulk.wait_group(read=False)": "cp.async_.bulk.wait_group(0)",
    "tcgen05.alloc(slot.ptr_to([0]), n_cols=64, cta_group=2)": "tcgen05.alloc.cta_group__2.sync"
    ".aligned.shared__cta.b32(slot.ptr_to([0]), T.uint32(64))",
    "tcgen05.dealloc(slot[0], 64)": "tcgen05.dealloc.cta_group__1.sync.aligned"
    ".b32(slot[0], T.uint32(64))",
    "tcgen05.relinquish_alloc_permit()": "tcgen05.relinquish_alloc_permit.cta_group__1.sync"
    ".aligned()",
    "tcgen05.commit(bar)": COMMIT.format(1) + ".b64(bar)",
    "tcgen05.commit(bar, 2, cta_mask=3)": COMMIT.format(2)
    + ".multicast__cluster.b64(bar, T.Cast('uint16', 3))",
    "tcgen05.fence.before_thread_sync()": "tcgen05.fence__before_thread_sync()",
    "tcgen05.fence.after_thread_sync()": "tcgen05.fence__after_thread_sync()",
    "tcgen05.wait.ld()": "tcgen05.wait__ld.sync.aligned()",
    "tcgen05.wait.st()": "tcgen05.wait__st.sync.aligned()",
    "wgmma.fence()": "wgmma.fence.sync.aligned()",
    "wgmma.commit_group()": "wgmma.commit_group.sync.aligned()",
    "wgmma.wait_group(1)": "wgmma.wait_group.sync.aligned(1)",
}
OLD = [f"T.ptx.{call}" for call in SAME]
OLD += ["if T.ptx.elect_sync(): T.ptx.mbarrier.try_wait(bar, 1)"]
OLD += ["tvm.backend.cuda.op.ptx_bar_arrive(1, 64)", "tvm.backend.cuda.op.ptx_bar_sync(1, 64)"]
NEW = [f"T.ptx.{call}" for call in SAME.values()]
NEW += ["if T.cuda.elect_sync(): T.cuda.mbarrier_wait(bar, 1)"]
NEW += [f"T.ptx.bar.{how}(T.uint32(1), T.uint32(64))" for how in ("arrive", "sync")]


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def write(name, *lines, imports=""):
        file = tmp_path / f"{name}.py"
        file.write_text(KERNEL.format(imports=imports, body="\n        ".join(lines)))
        return file

    return write


def load(file):
    return load_launch(f"{file}:build", {})


def test_each_old_call_builds_what_the_new_one_does(write):
    old, new = load(write("old", *OLD)), load(write("new", *NEW))
    assert old.kernel.body.script() == new.kernel.body.script()
    assert notes_of(old) == ["Translated apache-tvm 0.26 spellings in old.py, in memory only."]
    assert notes_of(new) == []


def test_an_old_call_gives_its_result(write):
    file = write("old", "A[T.cuda.thread_rank()] = T.ptx.rcp(T.ptx.exp2(T.float32(2)))")
    with warpsight.virtual_gpu():
        a = torch.zeros(32, device="cuda")
        module = tvm.IRModule({"main": load(file).kernel})
        tvm.compile(module, target="cuda", tir_pipeline="tirx")(a)
        assert a.tolist() == [0.25] * 32


def test_every_listed_spelling_has_its_function():
    from warpsight.sim.frontends.tirx.old_calls import OldCalls

    assert all(hasattr(OldCalls, name.replace(".", "_")) for name in TRANSLATED.split())


def test_lines_and_the_file_stay_as_they_are(write):
    file = write(
        "old",
        "T.ptx.mbarrier.init(  # größer\n bar,\n thread_count=1)",
        "(T.ptx\n        .fence\n        .mbarrier_init())",
        "tmem = T.decl_buffer((128, 32), 'float32', scope='tmem', allocated_addr=slot[0],"
        " layout=tmem_datapath_layout('D', 128, 32))",
        "T.ptx.mbarrier.arrive(bar, remote=0, pred=T.ptx.elect_sync())",
    )
    file.write_text(text := file.read_text().replace("\n bar,\n ", "\n        bar,\n        "))
    program = trace(load(file), "sm_100a")
    lines = {type(op).__name__: program.sites[op.site].line for op in operations(program.body, Op)}
    assert lines == {"MbarrierInit": 16, "Fence": 19, "Load": 22, "MbarrierArrive": 23}
    assert file.read_text() == text == program.sources[str(file)]
    assert "".join(linecache.getlines(str(file))) == text


def test_a_sibling_module_is_translated_each_time(write, tmp_path):
    (tmp_path / "old_parts.py").write_text(
        "from tvm.script import tirx as T\n"
        "@T.inline\n"
        "def set_up(bar):\n"
        "    T.ptx.mbarrier.init(bar, 1)\n"
    )
    file = write("new", "set_up(bar)", imports="from old_parts import set_up")
    for _ in range(2):
        assert "old_parts.py" in notes_of(load(file))[0]


def test_what_cannot_be_translated_is_named_with_its_line(write):
    with pytest.raises(InputError, match=r"^old\.py:17: T\.ptx\.cvt is a spelling of .* 0\.26"):
        load(write("old", OLD[0], "A[0] = T.ptx.cvt(A[1])"))


def test_a_kernel_as_0_27_prints_it_is_left_alone(write):
    printed = load(write("new", *NEW)).kernel.script()
    assert "T.ptx.fence(" in printed
    assert rewrite(printed) == printed


def test_text_that_only_looks_old_is_left_alone():
    source = "\n".join(
        [*NEW, "x = 'T.ptx.elect_sync()'  # T.ptx.wgmma.fence()", "T.ptx.elect_sync(a, b, c)"]
    )
    assert rewrite(source) == source
