"""The words that Warpsight uses, for the app's tooltips, the docs and the videos.

A definition uses only terms that come before it, so the list can be read from the top.
`python -m warpsight.sim.glossary > docs/glossary.md` writes the docs' page.
"""

import re
from typing import NamedTuple


class Term(NamedTuple):
    name: str
    long_name: str  # what the letters stand for, or "" if the name is plain words
    meaning: str
    also: tuple[str, ...] = ()  # other spellings. Plurals in -s and capitals go without saying

    @property
    def title(self) -> str:
        return f"{self.name} ({self.long_name})" if self.long_name else self.name

    @property
    def spellings(self) -> tuple[str, ...]:
        singular = [self.name, *self.also]
        forms = [*singular, *(f"{form}s" for form in singular if not form.endswith("s"))]
        return tuple(dict.fromkeys([*forms, *(form[0].upper() + form[1:] for form in forms)]))


def _term(spellings: str, long_name: str, meaning: str) -> Term:
    name, *also = spellings.split(", ")
    return Term(name, long_name, meaning, tuple(also))


# fmt: off
TOPICS: dict[str, tuple[Term, ...]] = {
    "Running a program": (
        _term("kernel", "",
              "A function that runs on the GPU. The CPU launches it, and many copies of it then "
              "run at once."),
        _term("cycle", "",
              "One tick of the GPU's clock, which lasts a little over half a nanosecond."),
        _term("thread", "",
              "One running copy of a kernel. Each thread knows its own number, and picks its "
              "share of the work by it."),
        _term("warp", "",
              "A group of 32 threads that run the same instruction at the same time."),
        _term("lane", "",
              "A thread's place in its warp, from 0 to 31. A row of the timeline is called a "
              "lane too."),
        _term("warpgroup", "",
              "Four neighbouring warps, or 128 threads. Some instructions need all four."),
        _term("SM", "streaming multiprocessor",
              "One of the GPU's many processors, each of which runs warps of its own. A B200 "
              "has 148 of them, and an H100 has 132."),
        _term("CTA, thread block", "cooperative thread array, or block",
              "A team of up to 1,024 threads that run on one SM and can work together."),
        _term("grid", "",
              "All the CTAs of one launch of a kernel. The GPU hands them to SMs as room "
              "becomes free."),
        _term("cluster", "",
              "A few CTAs that run at the same time on neighbouring SMs, and can send each "
              "other data and signals."),
        _term("wave", "",
              "As many CTAs as fit on the GPU at once. A larger grid runs in several waves, and "
              "a last wave that is not full leaves SMs idle."),
        _term("occupancy", "",
              "How many warps or CTAs an SM holds at once. With more of them, the SM has other "
              "work to do while one waits."),
        _term("divergence, divergent", "",
              "The threads of a warp take different sides of a branch. The warp then runs both "
              "sides, one after the other."),
        _term("CUDA core, CUDA-core", "",
              "An SM's units for ordinary arithmetic, which work on one number for each thread."),
        _term("SIMT", "single instruction, multiple threads",
              "The way of programming in which the code describes one thread, and the CUDA cores "
              "run it for a warp at a time."),
    ),
    "Memory": (
        _term("latency", "",
              "The time from asking for something until it arrives."),
        _term("bandwidth", "",
              "How many bytes a path can carry in a given time."),
        _term("HBM, high-bandwidth memory, global memory, GMEM, DRAM", "high-bandwidth memory",
              "The GPU's main memory, which holds a kernel's inputs and outputs and which code "
              "calls global memory. It is large, but a read takes hundreds of cycles."),
        _term("L2", "level-2 cache",
              "A store on the chip that keeps copies of what was lately read from HBM. All SMs "
              "share it, and it answers sooner than HBM does."),
        _term("L1", "level-1 cache",
              "A small store inside each SM that keeps copies of what its threads lately read."),
        _term("register", "",
              "The fastest storage, private to one thread. A thread computes on values that are "
              "in its registers."),
        _term("shared memory, shared-memory, SMEM", "",
              "A small, fast memory inside each SM, which all the threads of a CTA can use. The "
              "kernel itself decides what to put there."),
        _term("sector", "",
              "A run of 32 bytes, which is the least that can be read from L2 or HBM."),
        _term("coalescing, coalesced", "",
              "The threads of a warp read neighbouring addresses, so that a few sectors serve "
              "them all."),
        _term("bank, bank conflict", "",
              "Shared memory is split into 32 banks, each of which gives 4 bytes a cycle. Threads "
              "that want different addresses in one bank must take turns, which is a bank "
              "conflict."),
        _term("tile, tiling", "",
              "A rectangular piece of a matrix, small enough to fit in an SM. The label A 3,12 "
              "means the tile of A in row 3 and column 12, counted in tiles from 0."),
        _term("swizzle, swizzled, swizzling", "",
              "A fixed shuffle of a tile's addresses in shared memory, which spreads both its "
              "rows and its columns over all the banks."),
        _term("TMA, tensor memory accelerator", "tensor memory accelerator",
              "A unit in each SM that copies whole tiles between HBM and shared memory. One "
              "thread asks for a copy, and is free to do other work while it runs."),
        _term("tensor map", "",
              "A description of an array's shape and of its tiles, from which TMA works out "
              "the addresses to copy."),
        _term("multicast", "",
              "One TMA copy that delivers the same tile to several CTAs of a cluster."),
        _term("cp.async", "asynchronous copy",
              "An instruction with which a thread copies a few bytes from HBM to shared memory "
              "and goes on without waiting for them."),
    ),
    "Multiplying matrices": (
        _term("GEMM", "general matrix multiplication",
              "The product of an M × K matrix and a K × N matrix. A kernel works through K in "
              "steps, and adds up the products of tiles."),
        _term("FLOP, TFLOP/s, TFLOP, GFLOP", "floating-point operation",
              "One addition or multiplication. A TFLOP/s is a million million of them a second."),
        _term("fp16, bf16, fp32, fp8, fp4, nvfp4", "floating-point formats",
              "Ways to store a number in 32, 16, 8 or 4 bits. Fewer bits are less exact, and "
              "faster to move and to multiply."),
        _term("tensor core, tensor-core", "",
              "A unit in each SM that multiplies small matrices, many times faster than the "
              "CUDA cores can."),
        _term("MMA", "matrix multiply-accumulate",
              "One instruction for the tensor core: multiply two small matrices, and add the "
              "product to a third."),
        _term("accumulator", "",
              "The tile of running sums to which MMAs add their products."),
        _term("TMEM, tensor memory", "tensor memory",
              "A memory beside a B200's tensor core, of 128 rows and 512 columns, that holds "
              "accumulators. Threads must load a result from it before they can use it."),
        _term("wgmma", "warpgroup MMA",
              "An H100's MMA. A whole warpgroup starts it, and the accumulator is in that "
              "warpgroup's registers."),
        _term("tcgen05", "fifth-generation tensor core",
              "The instructions for a B200's tensor core and its TMEM. One thread starts an MMA, "
              "which then runs by itself."),
        _term("scale factor, block-scaled", "",
              "A number by which a short run of fp8 or fp4 values is multiplied, so that few bits "
              "can cover a wide range. A B200's MMA reads its scale factors from TMEM."),
        _term("CTA pair, cta_group", "",
              "Two CTAs of a cluster whose tensor cores share each MMA. The first of them starts "
              "the MMA for both, and each holds a part of the tiles."),
        _term("epilogue", "",
              "The last part of the work on an output tile: reading the accumulator, converting "
              "it and storing it to HBM."),
    ),
    "Waiting for each other": (
        _term("barrier", "",
              "A meeting point, at which warps wait until others have reached it or have "
              "finished some work."),
        _term("CTA barrier, named barrier, cta_sync", "",
              "A barrier at which a given number of a CTA's threads, often all of them, wait for "
              "each other."),
        _term("mbarrier", "memory barrier object",
              "A barrier in shared memory that counts signals, and bytes that TMA has delivered. "
              "One side can signal and go on, while the other side waits."),
        _term("arrival", "",
              "One signal to an mbarrier, which says that the sender has done its part."),
        _term("expect_tx", "expect transaction",
              "Tells an mbarrier how many bytes of TMA copies to wait for, besides its arrivals."),
        _term("phase", "",
              "One round of an mbarrier. When all its arrivals and bytes have come, the phase "
              "completes, the waiting warps go on, and the next phase begins."),
        _term("parity", "",
              "Whether a phase's number is even (0) or odd (1). A warp names the phase that it "
              "waits for by its parity alone."),
        _term("commit, tcgen05.commit", "",
              "Closes a batch of MMAs or copies, so that a warp or an mbarrier can be told when "
              "the whole batch has finished."),
        _term("fence", "",
              "An instruction that makes earlier reads and writes take effect before later ones."),
        _term("proxy", "",
              "One of the separate paths to memory: threads use one, and TMA and the tensor core "
              "use another. A proxy fence lets one path see what the other did."),
        _term("deadlock, hang", "",
              "Warps wait for something that can never happen, so the kernel never ends."),
        _term("race", "",
              "Two accesses to the same memory, at least one of them a write, with nothing to "
              "say which comes first. The result may be right in one run and wrong in the next."),
    ),
    "Keeping the tensor core busy": (
        _term("slot", "",
              "A place in shared memory that holds one tile at a time. It is filled, read, and "
              "then filled again."),
        _term("stage", "",
              "The slots for one step of a kernel's main loop. With several stages, TMA can fill "
              "some while the tensor core reads another."),
        _term("pipeline, ring", "",
              "Stages that are used in turn, round and round, so that loading and multiplying "
              "overlap. One mbarrier says that a stage is full, and another that it is free."),
        _term("role, warp specialization, warp specialisation", "",
              "The one job that some warps of a CTA are given, such as asking for loads, starting "
              "MMAs or doing the epilogue."),
        _term("producer", "",
              "The role that fills a pipeline's stages."),
        _term("consumer", "",
              "The role that uses a pipeline's stages, and then frees them."),
        _term("persistent", "",
              "A persistent kernel launches only one wave of CTAs, each of which works through "
              "many output tiles."),
        _term("cluster launch control, CLC", "",
              "A B200's way for a running CTA to take over the work of one that has not started."),
        _term("stall", "",
              "A time in which a warp or a unit can do nothing, because it waits for something."),
        _term("critical path", "",
              "The chain of steps, each waiting for the one before, that decides when a kernel "
              "ends. Only shortening one of these steps makes the kernel faster."),
        _term("bottleneck", "",
              "The thing that costs a kernel the most time."),
        _term("tensor use", "",
              "The share of a kernel's time in which the tensor cores work, averaged over all "
              "the GPU's SMs."),
        _term("arithmetic intensity", "",
              "How many FLOPs a kernel does for each byte that it moves."),
        _term("roofline", "",
              "A chart of the best speed that each arithmetic intensity allows. Bandwidth sets "
              "the limit on the left, and arithmetic sets it on the right."),
        _term("fusion, fused", "",
              "Doing several steps in one kernel, so that what passes between them never goes "
              "to HBM."),
    ),
    "Attention": (
        _term("softmax", "",
              "Turns a row of scores into positive weights that add up to 1, by taking the "
              "exponential of each score and dividing by their sum."),
        _term("attention", "",
              "Compares each query (a row of Q) with every key (a row of K) to get scores S. "
              "Softmax turns those into weights P, and the output O is the values V averaged "
              "with these weights."),
        _term("head", "",
              "One of several attentions that run side by side on the same sequence."),
        _term("causal", "",
              "In causal attention a query sees only the keys up to its own position, so about "
              "half of the scores are never needed."),
        _term("GQA", "grouped-query attention",
              "Several heads of queries share one head of keys and values."),
        _term("online softmax", "",
              "A softmax that takes a row piece by piece, and keeps only the largest score and "
              "the sum so far."),
        _term("rescale, rescaling", "",
              "When online softmax meets a larger score, it multiplies what it has summed so far "
              "by a factor, to match the new largest score."),
        _term("FlashAttention, FlashAttention-4, FA4", "",
              "Attention fused into one kernel. It works tile by tile with online softmax, so "
              "the scores never go to HBM."),
    ),
    "Languages": (
        _term("PTX", "parallel thread execution",
              "NVIDIA's assembly language for GPUs, whose manual says what each instruction does."),
        _term("TIRx", "",
              "A language inside Python for writing kernels close to PTX. It is part of the "
              "compiler Apache TVM."),
    ),
}
# fmt: on

TERMS = tuple(term for terms in TOPICS.values() for term in terms)
BY_SPELLING = {spelling: term for term in TERMS for spelling in term.spellings}
# The longest first, so that "CTA pair" is not taken for "CTA". JavaScript reads this pattern too.
PATTERN = r"(?<![\w.])(?:{})(?!\w|\.py)".format(
    "|".join(each.replace(".", r"\.") for each in sorted(BY_SPELLING, key=len, reverse=True))
)


def term(spelling: str) -> Term:
    return BY_SPELLING[spelling]


def terms_in(text: str) -> list[Term]:
    """The terms that `text` uses, in the order of their first use."""
    found = re.findall(PATTERN, text, re.ASCII)  # so that a term is found amid Japanese too
    return list(dict.fromkeys(BY_SPELLING[spelling] for spelling in found))


def markdown() -> str:
    """The text of docs/glossary.md."""
    lines = [
        "# Glossary",
        "",
        "Each definition uses only terms that come before it. In the app, point at a term to see",
        "its definition. This page is written by `python -m warpsight.sim.glossary`.",
    ]
    for topic, terms in TOPICS.items():
        lines += ["", f"## {topic}", "", "| Term | Meaning |", "|---|---|"]
        for each in terms:
            long_name = f" ({each.long_name})" if each.long_name else ""
            lines.append(f"| **{each.name}**{long_name} | {each.meaning} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(markdown())
