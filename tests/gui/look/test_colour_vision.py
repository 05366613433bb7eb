from itertools import combinations, permutations

import numpy as np
import pytest

from normlab.engine.model.architectures import ARCHITECTURES
from normlab.engine.model.placements import PLACEMENTS
from normlab.gui.look.theme import Theme
from tests.helpers import tiny

# Another simulation than the product's: the missing cone's response is made from the other two,
# so that white and one primary stay as they are.
CONES = np.array([[17.88, 43.52, 4.119], [3.456, 27.16, 3.867], [0.02996, 0.1843, 1.467]])
KEPT_PRIMARY = {"protanopia": (0, 2), "deuteranopia": (1, 2), "tritanopia": (2, 0)}
XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
KINDS = [{"placement": name} for name in PLACEMENTS]
KINDS += [{"equation": "F(Norm(x))"}]
KINDS += [{"architecture": name} for name in ARCHITECTURES]


def seen(colour, vision):
    missing, primary = KEPT_PRIMARY[vision]
    others = [cone for cone in range(3) if cone != missing]
    anchors = np.array([CONES.sum(axis=1), CONES[:, primary]])
    cones = CONES @ np.array(colour.getRgbF()[:3]) ** 2.2
    cones[missing] = cones[others] @ np.linalg.solve(anchors[:, others], anchors[:, missing])
    x, y, z = np.cbrt(XYZ @ np.linalg.solve(CONES, cones).clip(0, 1) / XYZ.sum(axis=1))
    return np.array([116 * y, 500 * (x - y), 200 * (y - z)])


def confusions(styles):
    return [
        (a.colour.name(), b.colour.name(), vision)
        for a, b in combinations(styles, 2)
        for vision in KEPT_PRIMARY
        if a.dashes == b.dashes
        and np.linalg.norm(seen(a.colour, vision) - seen(b.colour, vision)) < 12
    ]


@pytest.mark.parametrize("dark", [False, True])
def test_every_pair_of_kinds_differs_in_colour_or_dashes_for_every_reader(dark):
    races = [*permutations(KINDS, 2), KINDS[:8], KINDS[-8:]]
    found = [confusions(Theme(dark).styles(tiny(run=list(runs)).plans)) for runs in races]
    assert [each for each in found if each] == []


def test_pre_and_post_stay_solid_wherever_they_stand():
    runs = [{"placement": name} for name in ("rezero", "mixln", "post", "pre")]
    rezero, _, post, pre = Theme().styles(tiny(run=runs).plans)
    assert (pre.dashes, post.dashes, bool(rezero.dashes)) == ((), (), True)
