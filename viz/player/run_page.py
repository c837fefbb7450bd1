"""A Run as a page that stands alone: its faults or its verdict, the player and the timeline."""

from warpsight.sim.analysis.reports.verdict import verdict
from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.analysis.timeline import Place, places
from warpsight.sim.formats.paths import without_folders
from warpsight.sim.run import Run
from warpsight.viz.player.components import ERROR_MAP, PLAYER
from warpsight.viz.player.error_map_data import error_map_data
from warpsight.viz.player.markup import findings_html, headline_html, notes_html, tag
from warpsight.viz.player.player_data import player_data
from warpsight.viz.player.standalone import Mounted, Standalone

MAX_PLACES = 4  # beside the whole grid; a run of every SM would make a page of 20 MB


def run_page(run: Run, first: Place | None = None, opening: str = "") -> Standalone:
    """It opens on the place `first`. `opening` is HTML for the top, such as a lesson's idea."""
    run = without_folders(run)
    every = list(dict.fromkeys([first, *places(run)] if first else places(run)))
    held = [place for n, place in enumerate(every) if n < MAX_PLACES or not place.sms]
    # The verdict's first sentence goes above the player, and its reasons below.
    limit, *reasons = verdict(run, diagnose(run)) or [""]
    parts: list[str | Mounted] = [opening, headline_html(run), findings_html(run, "error")]
    if limit:
        parts.append(f'<div class="ws-verdict">{tag("p", "", limit)}</div>')
    for errors in run.verification.maps if run.verification else ():
        parts.append(tag("h2", "ws-heading", f"The error of {errors.tensor}"))
        parts.append(Mounted(ERROR_MAP, {"": error_map_data(run, errors)}))
    if held:
        choices = {str(place): player_data(run, place) for place in held}
        parts.append(Mounted(PLAYER, choices, "Look inside"))
    if reasons:
        items = "".join(tag("li", "", reason) for reason in reasons)
        parts.append(f'<div class="ws-verdict"><ul>{items}</ul></div>')
    remarks = notes_html(run)
    if len(held) < len(every):
        left = f"This page holds {len(held)} of the run's {len(every):,} views of SMs and the grid."
        remarks += tag("p", "ws-quiet", left)
    return Standalone(run.title, [*parts, findings_html(run, "warning"), f"<div>{remarks}</div>"])
