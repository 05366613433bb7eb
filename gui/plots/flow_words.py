"""What the parts of the Flow picture say under the pointer."""

import math

from normlab.engine.base.values import format_number
from normlab.engine.settings.table import Settings
from normlab.engine.wording.plain_numbers import amount
from normlab.engine.wording.sublayers import missing_skip_paths, stream_norms, stream_norms_in_words
from normlab.gui.plots.flow_segments import Segment


def ribbon_words(segment: Segment) -> list[str]:
    if math.isnan(segment.stream):
        return ["No gradient has been measured here."]
    lines = [f"The gradient arrives here at ×{amount(segment.stream)} of its length at the output."]
    if not segment.has_skip_path:
        return [*lines, "There is no skip path, so all of it has passed through a branch."]
    lines.append(f"The skip paths alone carry ×{amount(segment.skip_gain)}.")
    if segment.skip_weight != 1:
        lines.append(f"The skip path has a weight of ×{amount(segment.skip_weight)}.")
    return lines


def gate_words(segment: Segment) -> list[str]:
    wirings = [wiring for wiring in segment.wirings if wiring.skip]
    count = sum(len(stream_norms(wiring)) for wiring in wirings)
    what = stream_norms_in_words(wirings)
    what = what[0].upper() + what[1:]
    if math.isnan(segment.divisor):
        return [f"{what}."]
    verb = "divides" if count == 1 else "together divide"
    return [f"{what} {verb} the gradient by {amount(segment.divisor)}."]


def remark(settings: Settings) -> str:
    """Say what a stack lacks of the things that the picture is there to show."""
    if missing := missing_skip_paths(settings.wirings):
        return f"There is {missing}, so the gradient must pass through the branches."
    if any(map(stream_norms, settings.wirings)):
        return ""
    if settings.gradient_factor is not None:
        return "No norm stands on the skip path. The experiment rescales the gradient."
    return "No norm stands on the skip path."


def arch_words(segment: Segment) -> list[str]:
    if not segment.has_skip_path:
        return ["There is no skip path here, so the ribbon itself runs through the branch."]
    lines = ["The branch." if len(segment.wirings) == 1 else "The branches, on average."]
    if not math.isnan(segment.branch):
        lines.append(
            f"It adds {format_number(segment.branch, 2)} times what the skip path carries."
        )
    places = {"in": "before", "branch": "after"}
    if norms := [places[socket] for socket in segment.wirings[-1].sockets if socket in places]:
        lines.append(f"Yellow marks a norm {' and '.join(norms)} the branch.")
    return lines
