"""Heat maps of S, P and O in plain HTML, with a frame where a warp rescales."""

import base64
import io

import numpy as np
from PIL import Image, ImageColor

from warpsight.sim.tables import Table
from warpsight.sim.teaching.fa4_values import Computed
from warpsight.sim.teaching.heat_maps import HeatMap, heat_maps
from warpsight.viz.app.text import tag
from warpsight.viz.palette import PALETTE, TILE_COLOURS

CELL = 2, 4  # rows and columns of a tile in one pixel


def heat_maps_html(computed: Computed) -> str:
    votes = computed.votes.reshape(len(computed.votes), -1).T  # by warp and block
    warps, blocks = votes.shape
    frames = "".join(
        f'<i style="grid-area:{warp + 1}/{block + 1}"></i>' for warp, block in np.argwhere(votes)
    )
    strips = "".join(
        f'{_key(each)}<div class="ws-map"><img alt="Heat map of {each.name}" '
        f'src="{_png(each.shades, _paint(each))}">{frames * (each.name != "S")}</div>'
        for each in heat_maps(computed, *CELL)
    )
    numbers = "".join(tag("span", "ws-quiet", str(block + 1)) for block in range(blocks))
    axis = f'{tag("span", "ws-quiet", "block")}<div class="ws-blocks">{numbers}</div>'
    style = f"--warps:{warps};--blocks:{blocks};--frame:{PALETTE['tmem'].light}"
    return f'<div class="ws-heat" style="{style}">{strips}{axis}</div>'


def _paint(heat_map: HeatMap) -> str:
    return PALETTE[TILE_COLOURS[heat_map.name]].light


def _key(heat_map: HeatMap) -> str:
    ramp = f'<span class="ws-ramp" style="--paint:{_paint(heat_map)}"></span>'
    scale = tag("span", "ws-quiet", heat_map.low) + ramp + tag("span", "ws-quiet", heat_map.high)
    name = tag("strong", "", heat_map.name) + tag("div", "ws-quiet", heat_map.meaning)
    return f'<div>{name}<div class="ws-scale">{scale}</div></div>'


def _png(shades: Table, colour: str) -> str:
    """A shade is the colour's opacity, which suits a light and a dark page alike."""
    pixels = np.empty((*shades.shape, 4), np.uint8)
    pixels[..., :3], pixels[..., 3] = ImageColor.getrgb(colour), (shades * 255).round()
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
