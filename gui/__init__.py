"""The window, the commands, and `figure` for notebooks. Importing this alone loads no Qt."""

import os

from normlab.gui.notebook import NotebookFigure, figure

__all__ = ["NotebookFigure", "figure"]

os.environ["PYQTGRAPH_QT_LIB"] = "PySide6"  # pyqtgraph would prefer PyQt6 if it were installed
