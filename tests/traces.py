"""Small made-up traces in the forms that IKET and Proton write."""

import json

EPOCH = 1_786_588_958_966_136_001  # odd, and far beyond what a float holds exactly

# By (CTA, warp): (name, start, end). They nest, are out of order, and one is empty.
RANGES = {
    (0, 0): [("load_wait", 20, 60), ("kernel", 0, 100), ("load_tile", 10, 90), ("load_go", 70, 70)],
    (0, 1): [("kernel", 0, 100), ("mma_tile", 50, 100)],
    (1, 0): [("kernel", 5, 125), ("load_tile", 5, 45), ("load_wait", 5, 25), ("load_go", 30, 30)],
}


def iket(*launches, inline=False):
    launches = launches or [RANGES]
    names = sorted({name for ranges in launches for own in ranges.values() for name, *_ in own})
    warps = sorted({warp for ranges in launches for warp in ranges})
    places = [{"ctaId": [cta, 0, 0], "smId": 10 + cta, "warpId": warp} for cta, warp in warps]

    def entry(warp, name, start, end):
        at = warps.index(warp)
        indexed = {"rangeNameIdx": names.index(name), "warpLocIdxs": [at, at]}
        spelt = {"rangeName": name, "warpLocs": [places[at]]}
        return {"startTs": EPOCH + start, "endTs": EPOCH + end, **(spelt if inline else indexed)}

    file = {} if inline else {"stringTable": names, "locationTable": places}
    file["launches"] = [
        {
            "kernelName": f"kernel_{number}",
            "ranges": [entry(warp, *each) for warp, own in ranges.items() for each in own],
        }
        for number, ranges in enumerate(launches)
    ]
    return json.dumps(file, indent=1).encode()


def proton(*launches, sm_of=lambda cta: 10 + cta, note=""):
    events = [
        {
            "ph": "X",
            "name": name,
            "pid": f"my kernel Core{sm_of(cta)} CTA{cta}{note}",
            "tid": f"warp {warp} (line {line})",
            "ts": start / 1000,
            "dur": (end - start) / 1000,
            "args": {"Frequency (MHz)": 1000.0, "call_stack": ["main"]},
        }
        for ranges in launches or [RANGES]
        for (cta, warp), own in ranges.items()
        for line, (name, start, end) in enumerate(own)
    ]
    return json.dumps({"displayTimeUnit": "ns", "traceEvents": events}, indent=1).encode()
