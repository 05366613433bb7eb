"""Every command of the window, with its keys."""

import operator
import time
from collections.abc import Callable
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from PySide6.QtWidgets import QMainWindow

from normlab.engine.experiments.incident import JUNK, LOST_OPTIMIZER, REPEATED
from normlab.engine.experiments.view import VIEWS
from normlab.engine.formats.lectures import lecture_title
from normlab.engine.formats.sources import built_in_lectures, lesson_id, lesson_title, what_ifs
from normlab.engine.pretrained.releases import RELEASES, labels
from normlab.gui.help.manual import CONTENTS, GLOSSARY
from normlab.gui.help.reader import show_help
from normlab.gui.look.theme import Theme
from normlab.gui.panels.code_dialog import show_code
from normlab.gui.panels.view_options import next_option
from normlab.gui.state import ghosts, looking, playing, steering, strikes
from normlab.gui.state.contents import contents
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.preferences import SCHEMES, Preferences
from normlab.gui.state.workspace import Workspace
from normlab.gui.window.commands import Command, MenuEntry, Submenu, pop_up
from normlab.gui.window.detour import Detour
from normlab.gui.window.dialogs import dialog_parent, show_about, show_keys, show_log
from normlab.gui.window.exporter import Exporter
from normlab.gui.window.lab import Lab
from normlab.gui.window.opener import Opener
from normlab.gui.window.practising import Practising
from normlab.gui.window.presenter import Presenter
from normlab.gui.window.saver import Saver
from normlab.gui.window.screens import distinct_screens
from normlab.gui.window.sorting import Sorting
from normlab.gui.window.typing_guard import TypingGuard


class OwnCommands(NamedTuple):
    """What the main window does itself."""

    toggle_form: Callable[[], None]
    write_lesson: Callable[[], None]
    escape: Callable[[], None]
    is_dark: Callable[[], bool]


class Parts(NamedTuple):
    """What the commands act on."""

    window: QMainWindow
    workspace: Workspace
    lecture: Lecture
    typing: TypingGuard
    opener: Opener
    saver: Saver
    sorting: Sorting
    practising: Practising
    lab: Lab
    detour: Detour
    exporter: Exporter
    presenter: Presenter
    preferences: Preferences
    own: OwnCommands


def _file_menu(parts: Parts) -> list[MenuEntry]:
    opener, sorting, exporter = parts.opener, parts.sorting, parts.exporter

    def recent() -> list[Command]:
        return [
            Command("", name, "", partial(opener.open, Path(name)))
            for name in parts.preferences.recent
        ]

    def drafts() -> list[Command]:
        commands = []
        for draft in opener.drafts.recoverable():
            name = Path(draft.path).name or draft.title or Path(draft.lesson).stem or "Untitled"
            when = time.strftime("%d %b %H:%M", time.localtime(draft.time))
            commands.append(Command("", f"{name}, {when}", "", partial(opener.recover, draft)))
        return commands

    def lecture_pdf(handout: bool) -> None:
        exporter.lecture_pdf(handout, from_sorter=sorting.shown)

    return [
        Command("new", "&New", "Ctrl+N", opener.new),
        Command("open", "&Open…", "Ctrl+O", opener.choose_file),
        Submenu("Open &Recent", recent),
        Submenu("Reco&ver Unsaved Work", drafts),
        Command(
            "previous", "&Back to the Previous Experiment", "Ctrl+Shift+T", opener.reopen_previous
        ),
        Command("text", "Train on a &Text File…", "", opener.choose_text),
        None,
        Command("save", "&Save", "Ctrl+S", sorting.save),
        Command("save_as", "Save &As…", "Ctrl+Shift+S", sorting.save_as),
        None,
        Command("export", "&Export Figure…", "Ctrl+E", exporter.figure),
        Command("export_diagnostics", "Export &Diagnostics as CSV…", "", exporter.diagnostics),
        Command("export_sweep", "Save S&weep Results (CSV)…", "", exporter.sweep),
        Command("export_all", "Export A&ll…", "Ctrl+Shift+E", exporter.everything),
        Command("lecture_pdf", "Export the Lecture as &PDF…", "", partial(lecture_pdf, False)),
        Command("handout", "Export a &Handout as PDF…", "", partial(lecture_pdf, True)),
        None,
        Command("quit", "&Quit", "Ctrl+Q", parts.window.close),
    ]


def _edit_menu(parts: Parts) -> list[MenuEntry]:
    sorting = parts.sorting
    return [
        Command("undo", "&Undo", "Ctrl+Z", sorting.undo, enabled=sorting.can_undo),
        Command("redo", "&Redo", "Ctrl+Shift+Z Ctrl+Y", sorting.redo, enabled=sorting.can_redo),
        None,
        Command("copy", "&Copy Figure", "Ctrl+C", parts.exporter.copy),
        Command(
            "opening_view", "Make the File &Open in This View", "", parts.saver.open_in_this_view
        ),
    ]


def _run_menu(parts: Parts) -> list[MenuEntry]:
    workspace, data = parts.workspace, parts.workspace.data

    def racing() -> bool:
        return not workspace.study

    def has_curves() -> bool:
        return racing() and data.race.step > 0

    def repeating(
        name: str,
        text: str,
        keys: str,
        run: Callable[[], object],
        presenting_keys: str | None = None,
    ) -> Command:
        return Command(name, text, keys, run, None, racing, presenting_keys, repeats=True)

    def striking(kind: str, text: str, key: str, effect: str) -> Command:
        strike = partial(strikes.strike, workspace, kind)
        return Command(kind, text, key, strike, enabled=racing, tip=f"{effect} ({key}).")

    return [
        Command("play", "&Play or Pause", "Space", parts.lecture.toggle_play),
        repeating("step", "&Step", "S", partial(playing.single_step, workspace)),
        Command("replay", "&Replay", "R", partial(playing.replay, workspace)),
        Command("seed", "&New Seed", "N", partial(playing.new_seed, workspace)),
        Command("faster", "&Faster", "F", partial(playing.shift_pace, workspace, 1)),
        Command("slower", "Sl&ower", "Shift+F", partial(playing.shift_pace, workspace, -1)),
        None,
        repeating(
            "rate_up", "Rate &Up", "+ Up =", partial(steering.nudge_rate, workspace, 1), "+ ="
        ),
        repeating(
            "rate_down", "Rate &Down", "- Down", partial(steering.nudge_rate, workspace, -1), "-"
        ),
        None,
        striking(JUNK, "Strike with &Junk", "J", "Train on a few batches of random letters, now"),
        striking(
            REPEATED,
            "Strike with Repe&ats",
            "Shift+J",
            "Train on a few batches of one letter over and over, now",
        ),
        striking(
            LOST_OPTIMIZER,
            "Strike with Los&t Optimiser State",
            "O",
            "Restart the optimiser now, as a job does that saved only its weights",
        ),
        Command(
            "skip_incident",
            "Rewind and Sk&ip",
            "Shift+W",
            partial(strikes.rewind_and_skip, workspace),
            enabled=lambda: strikes.latest_incident(workspace) is not None,
            tip="Go back to just before the latest incident, and train on without it (Shift+W).",
        ),
        None,
        repeating(
            "earlier",
            "Cursor &Earlier",
            "[ Ctrl+Left",
            partial(looking.shift_cursor, workspace, -1),
        ),
        repeating(
            "later", "Cursor &Later", "] Ctrl+Right", partial(looking.shift_cursor, workspace, 1)
        ),
        Command("rewind", "Re&wind", "W", partial(ghosts.rewind, workspace), enabled=has_curves),
        Command("keep", "&Keep", "K", partial(ghosts.keep, workspace), enabled=has_curves),
        Command(
            "forget",
            "Forget &Mid-run Changes and Incidents",
            "",
            partial(steering.forget_changes, workspace),
            enabled=lambda: any(run.changes or run.incidents for run in workspace.experiment.runs),
        ),
        Command(
            "clear_ghosts",
            "&Clear Ghosts",
            "Shift+K",
            partial(ghosts.clear, workspace),
            enabled=lambda: bool(data.race.ghosts),
        ),
        None,
        Command(
            "edge",
            "Find the Ed&ge",
            "E",
            workspace.sweep.find_edge,
            enabled=lambda: workspace.study is workspace.sweep,
        ),
    ]


def _view_menu(parts: Parts) -> list[MenuEntry]:
    workspace, preferences, data = parts.workspace, parts.preferences, parts.workspace.data

    def is_set(key: str, value: object) -> bool:
        return bool(getattr(data.view, key) == value)

    def switch(name: str, text: str, keys: str, key: str) -> Command:
        return Command(
            name,
            text,
            keys,
            lambda: workspace.look(**{key: not getattr(data.view, key)}),
            partial(is_set, key, True),
        )

    def use_scheme(scheme: str) -> None:
        preferences.scheme = scheme
        workspace.changed.emit()

    def schemes() -> list[Command]:
        return [
            Command(
                "",
                each.title(),
                "",
                partial(use_scheme, each),
                partial(operator.eq, each, preferences.scheme),
            )
            for each in SCHEMES
        ]

    views: list[MenuEntry] = []
    for _, group in groupby(VIEWS.items(), lambda item: item[1].heading):
        for name, view in group:
            show = partial(looking.show, workspace, name)
            is_shown = partial(is_set, "show", name)
            views.append(Command(name, view.label, view.key, show, is_shown, tip=view.help))
        views.append(None)
    return [
        *views,
        Command("next_view", "&Next View", "V", partial(looking.show_next_view, workspace, 1)),
        Command(
            "previous_view",
            "&Previous View",
            "Shift+V",
            partial(looking.show_next_view, workspace, -1),
        ),
        Command(
            "next_metric",
            "Next &Measurement",
            "M",
            lambda: workspace.look(**next_option(data.view)),
        ),
        switch("log", "&Log Loss", "L", "log"),
        switch("seeds", "&Each Seed", "I", "seeds"),
        switch("validation", "V&alidation", "", "validation"),
        switch("by_tokens", "By To&kens Seen", "", "by_tokens"),
        switch("over_time", "&Heat Map", "H", "over_time"),
        switch("overlay", "&Textbook Overlay", "T", "textbook"),
        Command(
            "plot_loss",
            "&Final Loss",
            "Y",
            lambda: workspace.look(plot="score" if data.view.plot == "loss" else "loss"),
            partial(is_set, "plot", "loss"),
        ),
        None,
        Command("zoom_in", "&Zoom In", "Z", partial(looking.zoom, workspace, 0.5)),
        Command("zoom_out", "Zoom &Out", "Shift+Z", partial(looking.zoom, workspace, 2)),
        Command(
            "pan_left",
            "Pan Left",
            "Shift+Left",
            partial(looking.zoom, workspace, 1, -0.2),
            repeats=True,
        ),
        Command(
            "pan_right",
            "Pan Right",
            "Shift+Right",
            partial(looking.zoom, workspace, 1, 0.2),
            repeats=True,
        ),
        Command(
            "show_all",
            "Show &All",
            "A Home",
            partial(workspace.look, steps=(), losses=(), hide=(), highlight=()),
        ),
        None,
        Submenu("&Colours", schemes),
        Command(
            "dark",
            "Light or &Dark",
            "Ctrl+D",
            lambda: use_scheme("light" if parts.own.is_dark() else "dark"),
        ),
        Command(
            "code",
            "Show as Code…",
            "",
            lambda: show_code(dialog_parent(parts.window), workspace.experiment.plans),
            tip="Read or copy a run's block as PyTorch.",
        ),
        Command("form", "&Settings Panel", "F9 Ctrl+L", parts.own.toggle_form),
    ]


def _lecture_menu(parts: Parts) -> list[MenuEntry]:
    lecture, presenter, opener = parts.lecture, parts.presenter, parts.opener

    def lessons() -> list[Command]:
        return [
            Command(
                "",
                row.text,
                "",
                partial(lecture.playlist.go_to, row.position),
                partial(bool, row.on_show),
            )
            for row in contents(lecture.playlist)
        ]

    def questions() -> list[Command]:
        return [
            Command("", lesson_title(path), "", partial(parts.detour.go_to, path))
            for path in what_ifs()
        ]

    def screens() -> list[Command]:
        return [
            Command(
                "",
                (
                    f"{screen.name() or 'Display'} ({screen.size().width()} × "
                    f"{screen.size().height()})"
                ),
                "",
                partial(presenter.choose, screen),
                partial(operator.is_, screen, presenter.screen()),
            )
            for screen in distinct_screens()
        ]

    def present(enter: Callable[[], None]) -> None:
        if not presenter.active:
            parts.typing.commit()  # Otherwise it would become a what-if.
            if parts.sorting.shown:  # The Lab may lie behind it.
                parts.lab.open_lectures()
            if lecture.playlist.in_lecture:
                parts.workspace.downloads.offer_for_lecture(lecture.playlist.lessons)
        enter()

    def toggle_window() -> None:
        if presenter.windowed:
            presenter.leave()
        else:
            present(presenter.enter_window)

    def may_fill_a_screen() -> bool:
        return not presenter.windowed  # A clicker's F5 must not end the sharing of a window.

    def click(move: Callable[[], None]) -> None:
        if presenter.blanked:
            presenter.blank(False)
        else:
            move()

    def while_presenting(name: str, text: str, keys: str, run: Callable[[], object]) -> Command:
        return Command(name, text, keys, run, enabled=lambda: presenter.active)

    return [
        Command("open_lab", "L&ab", "Ctrl+1", parts.lab.open, lambda: parts.workspace.in_lab),
        Command(
            "open_lectures",
            "Lect&ures",
            "Ctrl+2",
            parts.lab.open_lectures,
            lambda: lecture.playlist.in_lecture,
        ),
        Command(
            "open_practice",
            "Practice",
            "Ctrl+3",
            parts.practising.show,
            lambda: parts.practising.shown,
            enabled=lambda: not presenter.active,
        ),
        Command(
            "sorter",
            "Sor&ter",
            "Ctrl+4",
            parts.sorting.toggle,
            lambda: parts.sorting.shown,
            enabled=lambda: presenter.has_console or not presenter.active,
            tip="Reorder the lecture, and add slides and lessons to it.",
        ),
        Command(
            "add_view",
            "Add This &View",
            "Ctrl+Shift+A",
            parts.sorting.add_view,
            enabled=lambda: not lecture.playlist.page,
            tip="Put this scene into the lecture, after what is selected in the sorter.",
        ),
        Command(
            "why",
            "Wh&y?",
            "",
            parts.lab.explain,
            enabled=lambda: parts.workspace.in_lab,
            tip="Open the lesson that explains the collapse.",
        ),
        Command(
            "what_if",
            "W&hat If…",
            "Q",
            lambda: pop_up(parts.window, questions()),
            tip="Answer a question from the floor (Q). Backspace comes back.",
        ),
        None,
        Command(
            "present",
            "&Present",
            "F5 Ctrl+Return Shift+F5",
            partial(present, presenter.enter),
            enabled=may_fill_a_screen,
        ),
        Command(
            "present_in_window",
            "Present in a W&indow",
            "",
            toggle_window,
            lambda: presenter.windowed,
        ),
        Submenu("Present &On", screens),
        Command(
            "swap",
            "S&wap the Screens",
            "Ctrl+Shift+Return",
            presenter.swap,
            enabled=may_fill_a_screen,
        ),
        while_presenting(
            "blank", "B&lank the Slide", "B .", lambda: presenter.blank(not presenter.blanked)
        ),
        while_presenting("larger", "Larger Type", "Ctrl++ Ctrl+=", partial(presenter.zoom, 1)),
        while_presenting("smaller", "Smaller Type", "Ctrl+-", partial(presenter.zoom, -1)),
        while_presenting("usual", "Usual Type", "Ctrl+0", partial(presenter.zoom, 0)),
        Command("escape", "Stop Presenting", "Esc", parts.own.escape),
        None,
        Command(
            "forward",
            "&Next Beat",
            "PgDown",
            partial(click, parts.lab.forward),
            presenting_keys="PgDown Right Down",
        ),
        Command(
            "back",
            "&Back",
            "PgUp",
            partial(click, parts.detour.back),
            presenting_keys="PgUp Left Up",
        ),
        Command("return", "Back to the Beat", "Backspace", parts.lab.back_to_the_script),
        Command(
            "keep_what_if",
            "&Keep the What-if",
            "Ctrl+K",
            parts.workspace.keep_what_if,
            enabled=lambda: bool(parts.workspace.what_if),
        ),
        Command(
            "reset", "Reset the Settings", "", lecture.reset, enabled=lambda: lecture.may_reset
        ),
        Command(
            "skip",
            "&Skip to the Next Lesson",
            "Ctrl+PgDown",
            lecture.playlist.skip,
        ),
        Submenu("&Go to Lesson", lessons),
        None,
        *(
            Command(
                lesson_id(each),
                f"Start “{lecture_title(each)}”",
                "",
                partial(opener.start_lecture, each),
            )
            for each in built_in_lectures()
        ),
        Command("lecture", "Open a &Folder as a Lecture…", "", opener.choose_lecture),
        Command(
            "download", f"&Download {labels(RELEASES)}…", "", parts.workspace.downloads.request
        ),
        None,
        Command("write", "W&rite This Lesson", "Ctrl+Shift+L", parts.own.write_lesson),
        Command("copy_lessons", "&Copy the Built-in Lessons…", "", parts.exporter.lessons),
    ]


def _help_menu(parts: Parts) -> list[MenuEntry]:
    return [
        Command("manual", "&Manual", "", partial(show_help, parts.window, CONTENTS)),
        Command("glossary", "&Glossary", "", partial(show_help, parts.window, GLOSSARY)),
        Command(
            "keys",
            "&Keys",
            "? F1",
            lambda: show_keys(parts.window, parts.window.actions(), Theme()),
        ),
        Command("open_log", "Open the &Log", "", partial(show_log, parts.window)),
        Command("about", "&About NormLab", "", partial(show_about, parts.window)),
    ]


def all_menus(parts: Parts) -> dict[str, list[MenuEntry]]:
    return {
        "&File": _file_menu(parts),
        "&Edit": _edit_menu(parts),
        "&Run": _run_menu(parts),
        "&View": _view_menu(parts),
        "&Lecture": _lecture_menu(parts),
        "&Help": _help_menu(parts),
    }
