"""The roofline as a Vega-Lite chart."""

from typing import Any

from warpsight.sim.analysis.stalls.roofline import RooflineModel
from warpsight.viz.palette import PALETTE

COLOURS = {"L2": PALETTE["tma"].light, "HBM": PALETTE["sync"].dark}
NEAR = 1.8  # the ratio of two intensities below which their labels would overlap


def roofline_chart(found: RooflineModel) -> dict[str, Any]:
    """Each memory has its own roof and its own dot, since it carries its own number of bytes."""
    peak = found.peak_tflops
    ridges = [peak / roof.bandwidth for roof in found.roofs]
    marks = [*ridges, *(roof.intensity for roof in found.roofs)]
    left, right = min(marks) / 5, max(marks) * 3
    floor = min(found.tflops / 2, *(left * roof.bandwidth for roof in found.roofs))
    lines, dots = [], []
    for roof, ridge in zip(found.roofs, ridges, strict=True):
        corners = (left, left * roof.bandwidth), (ridge, peak), (right, peak)
        lines += [{"memory": roof.memory, "x": x, "y": y} for x, y in corners]
        dots.append({"memory": roof.memory, "x": roof.intensity, "y": found.tflops})
    labels = [{**dot, "text": dot["memory"]} for dot in dots]
    if len(dots) == 2 and 1 / NEAR < found.roofs[0].intensity / found.roofs[1].intensity < NEAR:
        labels = [{**dots[1], "text": " and ".join(roof.memory for roof in found.roofs)}]
    top = [{"x": right, "y": peak, "text": f"peak {peak:,.0f}"}]

    def axis(field: str, title: str, low: float, high: float) -> dict[str, Any]:
        steps = (1, 3) if high < 1000 * low else (1,)
        every = (step * 10.0**power for power in range(-4, 7) for step in steps)
        ticks = [tick for tick in every if low <= tick <= high]
        return {
            "field": field,
            "type": "quantitative",
            "scale": {"type": "log", "domain": [low, high], "nice": False},
            "axis": {"title": title, "values": ticks, "format": ",~r", "grid": True},
        }

    scale = {"domain": list(COLOURS), "range": list(COLOURS.values())}
    colour = {"color": {"field": "memory", "type": "nominal", "scale": scale, "legend": None}}
    tooltip = [
        {"field": "memory"},
        {"field": "x", "title": "FLOPs a byte", "format": ",.1f"},
        {"field": "y", "title": "TFLOP/s", "format": ",.1f"},
    ]
    label = {"type": "text", "dy": 15, "fontSize": 12, "fontWeight": 600}
    return {
        "height": 250,
        "encoding": {
            "x": axis("x", "FLOPs a byte", left, right),
            "y": axis("y", "TFLOP/s", floor, peak * 1.8),
        },
        "layer": [
            {"data": {"values": lines}, "mark": "line", "encoding": colour},
            {
                "data": {"values": dots},
                "mark": {"type": "circle", "size": 110, "opacity": 1},
                "encoding": colour | {"tooltip": tooltip},
            },
            {
                "data": {"values": labels},
                "mark": label,
                "encoding": colour | {"text": {"field": "text"}},
            },
            {
                "data": {"values": top},
                "mark": label | {"dy": -9, "align": "right", "color": COLOURS["HBM"]},
                "encoding": {"text": {"field": "text"}},
            },
        ],
    }
