"""Which commands are turned off while a page of a deck is on show. It has no runs and no chart."""

from collections.abc import Mapping

from normlab.gui.state.playlist import Playlist
from normlab.gui.window.commands import Command, MenuEntry

_MENUS_OF_RUNS = ("&Run", "&View")
_STILL_ON = {"play", "dark"}  # Space turns the page.
_ALSO_OFF = {
    "text",
    "export",
    "export_diagnostics",
    "export_sweep",
    "export_all",
    "copy",
    "opening_view",
    "write",
}


def off_on_pages(
    menus: Mapping[str, list[MenuEntry]], playlist: Playlist
) -> dict[str, list[MenuEntry]]:
    def guarded(title: str, entry: MenuEntry) -> MenuEntry:
        if not isinstance(entry, Command) or entry.name in _STILL_ON:
            return entry
        if title not in _MENUS_OF_RUNS and entry.name not in _ALSO_OFF:
            return entry
        applies = entry.enabled or (lambda: True)
        return entry._replace(enabled=lambda: not playlist.page and applies())

    return {title: [guarded(title, each) for each in entries] for title, entries in menus.items()}
