"""Small pictures of slides. Each is laid out at full size and then scaled, so its lines break as
they will for the class.
"""

from collections.abc import Generator
from dataclasses import replace

import shiboken6
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QImage, QPainter

from normlab.engine.experiments.experiment import Experiment
from normlab.engine.training.race import finish
from normlab.gui.figures.rendering import paint_part, painted_parts
from normlab.gui.figures.slide import Slide
from normlab.gui.look.theme import Theme
from normlab.gui.state.preview import Preview, opening_of

_SLIDE_SIZE = QSize(1280, 720)


def draw_thumbnail(
    preview: Preview, theme: Theme, full_size: QSize, size: QSize
) -> Generator[None, None, QImage]:
    """Fit the slide within `size` pixels. It yields between its parts, so that keys are heard."""
    slide = Slide(preview.data, replace(theme, pixel_ratio=1))
    try:
        slide.resize(full_size)
        yield from slide.frame(preview.script)
        image = QImage(full_size, QImage.Format.Format_RGB32)
        for part, origin in painted_parts(slide):
            yield
            with QPainter(image) as painter:
                paint_part(part, origin, painter)
    finally:
        shiboken6.delete(slide)
    yield
    smoothly = Qt.TransformationMode.SmoothTransformation
    return image.scaled(size, Qt.AspectRatioMode.KeepAspectRatio, smoothly)


def lesson_thumbnail(experiment: Experiment, theme: Theme, size: QSize) -> QImage:
    """Draw a lesson's first slide before any training. It is dark if `theme` is."""
    theme = replace(Theme.for_slide(_SLIDE_SIZE), dark=theme.dark)
    image: QImage = finish(draw_thumbnail(opening_of(experiment), theme, _SLIDE_SIZE, size))
    return image
