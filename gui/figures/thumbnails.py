"""Small pictures of slides. Each is laid out at full size and then scaled, so its lines break as
they will for the class.
"""

from dataclasses import replace

import shiboken6
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QImage

from normlab.engine.claims.walk import Place
from normlab.engine.experiments.experiment import Experiment
from normlab.gui.figures.rendering import as_image
from normlab.gui.figures.slide import Slide
from normlab.gui.look.theme import Theme
from normlab.gui.plot_data import PlotData, RaceResult

_SLIDE_SIZE = QSize(1280, 720)


def shrunk(image: QImage, size: QSize) -> QImage:
    """Fit the whole image within this size."""
    smoothly = Qt.TransformationMode.SmoothTransformation
    return image.scaled(size, Qt.AspectRatioMode.KeepAspectRatio, smoothly)


def untrained(experiment: Experiment) -> PlotData:
    """The data of a lesson's first slide. No text is read, since a user's may be large."""
    race = RaceResult.empty(experiment, with_texts=False)
    return PlotData(experiment, race, Place.start_of(experiment).view)


def lesson_thumbnail(experiment: Experiment, theme: Theme, size: QSize) -> QImage:
    """Draw a lesson's first slide before any training, fitted within `size` pixels.

    It is dark if `theme` is.
    """
    slide = Slide(untrained(experiment), replace(Theme.for_slide(_SLIDE_SIZE), dark=theme.dark))
    try:
        slide.resize(_SLIDE_SIZE)
        slide.show_script(Place.start_of(experiment).script(findings=())._replace(evidence=False))
        return shrunk(as_image(slide), size)
    finally:
        shiboken6.delete(slide)
