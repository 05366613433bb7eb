"""What the parts of the Flow picture say under the pointer."""

import math

from normlab.engine.base.values import format_number
from normlab.engine.wording.plain_numbers import amount
from normlab.gui.plots.flow_segments import Segment


def ribbon_words(segment: Segment) -> list[str]:
    if math.isnan(segment.stream):
        return ["The skip path. No gradient has been measured here."]
    lines = [
        f"The gradient arrives here at ×{amount(segment.stream)} of its size at the output.",
        f"The skip paths alone carry ×{amount(segment.skip_gain)}.",
    ]
    if segment.skip_weight != 1:
        lines.append(f"The skip path has a weight of ×{amount(segment.skip_weight)}.")
    return lines


def gate_words(segment: Segment) -> list[str]:
    count = sum("out" in row.sockets for row in segment.wirings)
    what = "A norm on the skip path" if count == 1 else f"{count} norms on the skip path"
    if math.isnan(segment.divisor):
        return [f"{what}."]
    verb = "divides" if count == 1 else "together divide"
    return [f"{what} {verb} the gradient by {amount(segment.divisor)}."]


def arch_words(segment: Segment) -> list[str]:
    lines = ["The branch." if len(segment.wirings) == 1 else "The branches, on average."]
    if not math.isnan(segment.branch):
        lines.append(
            f"It adds {format_number(segment.branch, 2)} times what the skip path carries."
        )
    places = {"in": "before", "branch": "after"}
    if norms := [places[socket] for socket in segment.wirings[-1].sockets if socket in places]:
        lines.append(f"Yellow marks a norm {' and '.join(norms)} the branch.")
    return lines
