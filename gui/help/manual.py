"""The pages that Help shows: the README, the docs and the glossary, as Markdown."""

import re

from normlab.engine.base.files import RESOURCES
from normlab.gui.help.glossary import glossary_markdown

ROOT = RESOURCES.parent  # the checkout, or the installed package
CONTENTS, GLOSSARY = "README.md", "glossary.md"


def page_markdown(page: str) -> str:
    """`page` is a path from ROOT."""
    if page == GLOSSARY:
        return glossary_markdown()
    try:
        return (ROOT / page).read_text(encoding="utf-8")
    except OSError as error:
        return f"# This page cannot be read\n\n`{page}`: {error.strerror}"


def anchor_of(heading: str) -> str:
    """As GitHub makes it, so that a link works there and here."""
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
