from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from normlab.gui.plots.scales import spaced_apart


@given(st.lists(st.floats(-50, 150), min_size=1, max_size=8))
def test_labels_never_overlap(wanted):
    placed = sorted(spaced_apart(wanted, gap=10, low=0, high=100))
    assert 0 <= placed[0] <= placed[-1] <= 100
    assert all(b - a > 9.999 for a, b in pairwise(placed))
