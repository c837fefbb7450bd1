"""What is wrong with each kernel of the gallery, and how to fix it."""

from warpsight.kernels.bugs.bug import Bug

_BUGS = [
    Bug(
        "same-phase",
        "ring",
        "hang",
        "Producer and consumer start on the same phase",
        cause="The TMA warp waits for a stage to be freed that nothing has filled yet, while the"
        " MMA warp waits for it to be filled.",
        fix="Start the producer on phase 1, which a new barrier lets pass, and the consumer on"
        " phase 0.",
    ),
    Bug(
        "expect-bytes",
        "ring",
        "expect-tx",
        "expect_tx names more bytes than are copied",
        cause="The bytes are counted as if the tiles were fp32, so half of them never come and the"
        " phase never ends.",
        fix="Expect exactly the bytes of the copies that report to this barrier.",
    ),
    Bug(
        "arrival-count",
        "ring",
        "arrival-count",
        "A barrier expects 128 arrivals and gets one",
        cause="ld2mma is set up for a whole warpgroup, but only thread 0 arrives, so the second"
        " tile never starts.",
        fix="Make the count in init equal the number of threads that arrive in each phase.",
    ),
    Bug(
        "no-init",
        "ring",
        "barrier-init",
        "A barrier is never initialised",
        cause="mma2ld holds whatever was left in shared memory, so a wait on it may pass at once"
        " or never.",
        fix="Initialise every barrier before the set-up's CTA sync.",
    ),
    Bug(
        "init-twice",
        "ring",
        "barrier-init",
        "A barrier is initialised a second time",
        cause="The MMA warp initialises tma2mma again after the set-up, which can erase the TMA"
        " warp's first arrival.",
        fix="Initialise each barrier once, from one thread, before any role starts.",
    ),
    Bug(
        "cta-sync-in-role",
        "ring",
        "hang",
        "cta_sync inside one role's branch",
        cause="The write-back warps wait for the whole CTA, but the MMA warp is waiting for them"
        " to free TMEM.",
        fix="Use a named barrier for the role's own threads.",
    ),
    Bug(
        "phase-reset",
        "ring",
        "hang",
        "The consumer restarts its phase at each tile",
        cause="A tile takes three laps of the ring, so the second starts on phase 1. The MMA warp"
        " goes back to phase 0 and the TMA warp does not.",
        fix="Set stage and phase once, outside the loop over tiles.",
    ),
    Bug(
        "unequal-loops",
        "ring",
        "hang",
        "The producer's K loop is one step short",
        cause="The TMA warp loads five stages a tile and the MMA warp takes six, so it ends up"
        " waiting for loads that are never issued.",
        fix="Take both loop bounds from one value.",
    ),
    Bug(
        "misplaced-advance",
        "ring",
        "hang",
        "advance() stands outside the K loop",
        cause="The MMA warp reads and frees one stage for a whole tile, passing its wait on an old"
        " phase. The TMA warp goes round the ring, and ends up waiting for a release in vain.",
        fix="Advance once for each wait, in the same block.",
    ),
    Bug(
        "old-phase",
        "ring",
        "race",
        "A wait is passed by the phase before",
        cause="The write-back warps always wait for phase 0. For the second tile that has long"
        " ended, so they read TMEM while the MMAs still write it.",
        fix="Flip the phase after each wait.",
    ),
    Bug(
        "early-release",
        "ring",
        "race",
        "A stage is freed when its MMA is issued",
        cause="A plain arrival counts at once, so TMA may overwrite the stage while the tensor"
        " core still reads it.",
        fix="Free the stage with tcgen05.commit, which arrives when the MMA has finished.",
    ),
    Bug(
        "commit-all-lanes",
        "ring",
        "arrival-count",
        "All 32 lanes run tcgen05.commit",
        cause="Each lane's commit is an arrival, so a barrier that expects one runs through 32"
        " phases.",
        fix="Commit from the elected lane that issued the MMA.",
    ),
    Bug(
        "shared-overflow",
        "ring",
        "launch-limit",
        "The ring is larger than shared memory",
        cause="Eight stages of 32 KB need 256 KB, and a CTA can have 227 KB. The kernel compiles,"
        " and its launch fails.",
        fix="Use fewer stages or smaller tiles.",
    ),
    Bug(
        "pair-bytes",
        "pair",
        "expect-tx",
        "The leader expects one CTA's bytes and gets two",
        cause="Both CTAs' loads report to the leader's barrier, so its phase ends when only half of"
        " the bytes have landed, or the count overshoots and it never ends.",
        fix="Expect the bytes of both CTAs.",
    ),
    Bug(
        "peer-load",
        "pair",
        "race",
        "The leader does not wait for its peer's load",
        cause="Each CTA's loads report to its own barrier. The MMA reads both CTAs' tiles, but"
        " waits only for the leader's.",
        fix="Have both CTAs report to the leader's barrier, and expect the bytes of both there.",
    ),
    Bug(
        "tmem-freed-early",
        "tmem",
        "race",
        "TMEM is freed before the last read",
        cause="Warp 0 frees TMEM when it has read its own rows, while the other warps may still be"
        " reading theirs.",
        fix="Sync the CTA between the last read and the dealloc.",
    ),
    Bug(
        "tmem-freed-twice",
        "tmem",
        "tmem-alloc",
        "The same TMEM is freed twice",
        cause="The second dealloc frees columns that may already belong to another CTA.",
        fix="Free once, from one warp.",
    ),
    Bug(
        "tmem-overflow",
        "tmem",
        "tmem-alloc",
        "More than 512 TMEM columns are asked for",
        cause="The kernel allocates 1,024 columns, and an SM has 512.",
        fix="Allocate a power of two from 32 to 512 columns.",
    ),
    Bug(
        "one-lane-alloc",
        "tmem",
        "partial-warp",
        "One lane runs tcgen05.alloc",
        cause="The instruction is .sync.aligned: all 32 lanes of the warp must run it together.",
        fix="Guard it by warp, not by thread.",
    ),
    Bug(
        "one-lane-free",
        "tmem",
        "partial-warp",
        "One lane runs tcgen05.dealloc",
        cause="The instruction is .sync.aligned: all 32 lanes of the warp must run it together.",
        fix="Guard it by warp, not by thread.",
    ),
    Bug(
        "no-tmem-fence",
        "tmem",
        "fence-after-sync",
        "No tcgen05 fence between a wait and a TMEM read",
        cause="The PTX manual orders a TMEM read after a wait only through a fence. Kernels that"
        " leave it out are known to work.",
        fix="Put tcgen05.fence::after_thread_sync after the wait.",
        severity="warning",
    ),
    Bug(
        "named-barrier-size",
        "epilogue",
        "barrier-size",
        "A named barrier counts more threads than come",
        cause="Each warpgroup has its own barrier but declares 256 threads, so its 128 wait for"
        " ever.",
        fix="Declare the number of threads that use this id.",
    ),
    Bug(
        "named-barrier-id",
        "epilogue",
        "wrong-phase",
        "Two warpgroups share one named barrier",
        cause="Any four warps release the barrier, so a store can start before its own group has"
        " written the tile.",
        fix="Give each group its own id.",
    ),
    Bug(
        "no-proxy-fence",
        "epilogue",
        "proxy-fence",
        "No proxy fence before a TMA store",
        cause="TMA reads shared memory through the async proxy, and a barrier alone does not show"
        " it what threads wrote.",
        fix="Run fence.proxy.async between the writes and the store.",
    ),
    Bug(
        "no-store-wait",
        "epilogue",
        "race",
        "A tile is rewritten while TMA still stores it",
        cause="The store is only started, and the next turn writes over its source.",
        fix="Wait for the store's group before the barrier that frees the tile.",
    ),
    Bug(
        "out-of-bounds",
        "epilogue",
        "out-of-bounds",
        "A read runs past the end of its tensor",
        cause="The index into scales starts at 1, so the last thread reads one element too far.",
        fix="Start at 0.",
    ),
    Bug(
        "alloc-after-commit",
        "epilogue",
        "out-of-bounds",
        "pool.alloc comes after pool.commit",
        cause="commit fixes the size of shared memory, so d_tiles lies beyond what the CTA is"
        " given.",
        fix="Commit after the last alloc.",
    ),
    Bug(
        "unwritten-output",
        "epilogue",
        "unwritten-output",
        "Half of the output is never written",
        cause="The loop over tiles is one turn short, so D's last 256 rows keep what they held.",
        fix="Take the number of turns from the shape of D.",
    ),
    Bug(
        "register-overflow",
        "epilogue",
        "setmaxnreg",
        "setmaxnreg asks for more registers than the SM has",
        cause="Warpgroups of 240, 240 and 40 registers a thread need 66,560, and an SM has 65,536."
        " One setmaxnreg.inc blocks until registers come free.",
        fix="Keep the three counts' sum at 504 or less, which is what the CTA starts with.",
    ),
    Bug(
        "accumulate-always",
        "grid",
        "uninitialized",
        "Every MMA adds to the accumulator",
        cause="A tile's first MMA adds to whatever was left in TMEM.",
        fix="Overwrite on the first step of K, and add on the others: accum=k > 0.",
    ),
    Bug(
        "accumulate-never",
        "grid",
        "wrong-value",
        "Every MMA overwrites the accumulator",
        cause="Each step of K erases the one before, so only the last is left.",
        fix="Overwrite on the first step of K, and add on the others: accum=k > 0.",
    ),
    Bug(
        "k-offset",
        "grid",
        "wrong-value",
        "B's load does not move along K",
        cause="Every step loads B's first 64 columns, while A's load moves on.",
        fix="Give both loads the same step of K.",
    ),
    Bug(
        "swapped-tiles",
        "grid",
        "wrong-value",
        "A tile's row and column are swapped",
        cause="The tile for (m, n) is stored at (n, m), so only the tiles on the diagonal are"
        " right.",
        fix="Store at the row that A's load used, and at the column that B's load used.",
    ),
    Bug(
        "pair-same-rows",
        "pair",
        "wrong-value",
        "Both CTAs of a pair load the same rows of B",
        cause="The MMA takes half of B's rows from each CTA, so the right half of D repeats the"
        " left.",
        fix="Start each CTA's rows of B at its rank times half the tile.",
    ),
    Bug(
        "tmem-columns",
        "grid",
        "wrong-value",
        "The write-back reads the wrong TMEM columns",
        cause="The second tile is summed in columns 128 to 255, and the write-back reads the"
        " first tile's again.",
        fix="Read the columns that this tile's MMAs wrote.",
    ),
    Bug(
        "swizzle",
        "grid",
        "swizzle",
        "TMA and the MMA disagree on the swizzle",
        cause="TMA writes B's tile with the 128-byte swizzle, and the MMA reads it with the"
        " 64-byte one.",
        fix="Use one layout for the tensor map and for the MMA's descriptor.",
    ),
    Bug(
        "row-stride",
        "grid",
        "wrong-value",
        "A tensor map and its tensor disagree on the stride",
        cause="The map says that B's rows are 128 elements apart, and they are 160 apart. Only"
        " row 0 is read from its place.",
        fix="Take the map's strides from the tensor.",
    ),
    Bug(
        "k-remainder",
        "grid",
        "wrong-value",
        "The tile does not divide K",
        cause="K is 160, and the loop takes two steps of 64, so the last 32 columns are left out.",
        fix="Round the number of steps up. TMA fills what lies past the tensor's edge with zeros.",
    ),
    Bug(
        "no-causal-mask",
        "attention",
        "wrong-value",
        "Causal attention has no mask",
        cause="Every query also sees the keys after it, so only the last query is right.",
        fix="Before the softmax, hide the score of each key that comes after the query.",
    ),
]

BUGS = {bug.name: bug for bug in _BUGS}
