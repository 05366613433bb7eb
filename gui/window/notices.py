"""What the window has to say about the state of the work, with what can be done about it."""

from contextlib import suppress
from functools import partial

from normlab.engine.base.errors import InputError
from normlab.engine.base.files import MEGABYTE
from normlab.engine.claims.beat_checks import lesson_faults
from normlab.engine.experiments.experiment import Experiment
from normlab.engine.experiments.view import Work
from normlab.engine.pretrained.download import megabytes
from normlab.engine.pretrained.releases import labels
from normlab.engine.pretrained.transfer import host
from normlab.engine.text.corpus import slow_to_load
from normlab.engine.wording.remarks import remarks
from normlab.gui.look.coverage import font_notes
from normlab.gui.panels.banner import Offer
from normlab.gui.state.downloads import FOR_LECTURE, FOR_RUNS, Downloads
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.playlist import Playlist
from normlab.gui.state.studies import format_duration
from normlab.gui.state.workspace import Workspace
from normlab.gui.window.opener import Opener

_SLOW_REWIND = 2000  # steps; shorter ones are over too soon to read about


def state_notice(workspace: Workspace, opener: Opener) -> tuple[str, list[Offer]]:
    """Return the most pressing notice, with the buttons that go with it."""
    document, playback, data = workspace.document, workspace.playback, workspace.data
    if document.conflict and document.path:
        text = f"{document.path.name} has changed on disk, and differs from what is here."
        return text, [("Load the file", document.take_file), ("Keep mine", document.keep_mine)]
    if opener.reading or playback.reading:
        return f"Reading the {'results' if opener.reading else 'text'}.", []
    if playback.problem:
        cure: Offer = ("Try again", workspace.restart)
        if lacking := workspace.lacking:
            cure = ("Download…", partial(workspace.downloads.request, lacking))
        return f"These runs cannot train: {playback.problem}.", [cure]
    if opener.drafts.problem:
        return opener.drafts.problem, []
    if playback.catching_up and data.step > _SLOW_REWIND:
        return f"Taking the models back to step {data.step:,}.", []
    undo: Offer = ("Undo", workspace.undo)
    if (study := workspace.study) and study.outdated and data.view.step != 0:
        text = f"The new settings take about {format_duration(study.seconds())} to run."
        return text, [("Run them", workspace.play), undo]
    if data.view.work is Work.RACE and playback.pending_until and not playback.playing:
        duration = format_duration(playback.seconds_pending)
        text = f"Training again to step {playback.pending_until:,} takes about {duration}."
        return text, [("Train", playback.retrain), undo]
    if (replay := workspace.replay_of_cell) and data.sweep:
        values = ", ".join(map(replay.cell.plans[0].settings.phrase, data.sweep.layout.keys[1:]))
        text = f"One cell of the sweep: {values}. The form holds your own runs."
        return text, [("Back", partial(workspace.look, show="sweep"))]
    if waiting := playback.waiting_ghosts:
        steps = sum(ghost.stop for ghost in waiting)
        text = f"Earlier runs of {steps:,} steps are not drawn yet."
        return text, [("Train them", playback.train_ghosts)]
    return "", []


def deck_notice(playlist: Playlist, to_the_class: bool = False) -> str:
    """Name the decks that lack pages. Without a console, that is said only until the next move."""
    undrawn = playlist.images.problem(playlist.page) if playlist.page else ""
    pressing = playlist.problems_are_news or playlist.lost or undrawn
    if not playlist.in_lecture or (to_the_class and not pressing):
        return ""
    problems = playlist.problems or filter(None, [undrawn])
    return " ".join(f"{problem}." for problem in problems)


def download_notice(downloads: Downloads) -> tuple[str, list[Offer]]:
    """Tell of a download that is on offer or under way. The class never sees this."""
    if not downloads.names:
        return "", []
    models = labels(downloads.names)
    dismiss = ("Dismiss", downloads.dismiss)
    if downloads.failure:
        text = f"The download is unfinished: {downloads.failure}."
        return text, [("Try again", downloads.start), dismiss]
    if progress := downloads.progress:
        share = f"{progress.done // MEGABYTE:,} of {megabytes(progress.total)}"
        if downloads.running:
            return f"Downloading {models} from {host()}: {share}.", [("Cancel", downloads.cancel)]
        text = f"The download of {models} stopped at {share}."
        return text, [("Resume", downloads.start), dismiss]
    why = {
        FOR_RUNS: "These runs cannot train without a download. ",
        FOR_LECTURE: "This lecture goes on without the lessons that need a download. ",
    }.get(downloads.reason, "")
    damage = "A file of the model is damaged. " if downloads.mending else ""
    question = f"Get {models} from {host()} ({megabytes(downloads.size)})?"
    return f"{damage}{why}{question} After that, no network is needed.", [
        ("Download", downloads.start),
        ("Not now", downloads.dismiss),
    ]


def what_if_notice(workspace: Workspace, lecture: Lecture) -> tuple[str, list[Offer]]:
    """Tell the lecturer that this is a what-if. The slide itself tells the class."""
    if not workspace.what_if:
        return "", []
    key = "" if lecture.playlist.on_detour else " (Backspace)"  # That key ends a detour.
    return "This is a what-if. It is not in the lesson, and is not saved, unless you keep it.", [
        (f"Back to the beat{key}", lecture.back_to_the_beat),
        ("Keep it", workspace.keep_what_if),
    ]


def _words_on_show(experiment: Experiment) -> list[str]:
    words = [experiment.title, *(plan.name for plan in experiment.plans)]
    if lesson := experiment.lesson:
        words += [lesson.question, *lesson.choices]
        for beat in lesson.beats:
            words += [beat.says, beat.detail, *beat.points, beat.paragraph]
    return words


def remarks_on(workspace: Workspace) -> list[str]:
    experiment = workspace.experiment
    boxes = font_notes(_words_on_show(experiment))
    with suppress(InputError):  # `state_notice` reports it.
        if not any(map(slow_to_load, experiment.all_settings)):
            return [*lesson_faults(experiment), *remarks(experiment), *boxes]
    return boxes
