"""What is said of the beat on show: on the slide, under it, and in the lecturer's notes."""

from dataclasses import replace

from normlab.engine.claims.beat_checks import all_hold
from normlab.engine.wording.differences import differences
from normlab.engine.wording.script import Page, Script, as_plain_prose, asking
from normlab.gui.state.lecture import Lecture
from normlab.gui.state.what_if import what_if_script
from normlab.gui.state.workspace import Workspace


def _title(lecture: Lecture) -> str:
    title = lecture.workspace.document.experiment.title
    return f"{title} (edited)".lstrip() if lecture.edited else title


def _changed_in_lab(workspace: Workspace) -> str:
    """The class cannot see the sliders or the form, so it is told what they have changed."""
    if not (workspace.presenting and (saved := workspace.document.saved)):
        return ""
    # The picture shows the rate and the length of the runs.
    drawn = ("lr", "lr_end", "schedule", "steps", "schedule_steps")
    shared = {key: value for key, value in workspace.experiment.shared.items() if key not in drawn}
    shared |= {key: value for key, value in saved.shared.items() if key in drawn}
    if shared == saved.shared:
        return ""
    return as_plain_prose(f"What if: {differences(saved, replace(saved, shared=shared))}")


def script(lecture: Lecture) -> Script:
    return _words(lecture)._replace(number=lecture.numbers.number(lecture.index or 0))


def _words(lecture: Lecture) -> Script:
    if lecture.workspace.in_lab and not lecture.start:
        return Script(overline=_changed_in_lab(lecture.workspace))  # Its figure has the headline.
    workspace, place, title = lecture.workspace, lecture.place, _title(lecture)
    evidence = bool(place and place.beat.evidence and lecture.on_script)
    if workspace.what_if:
        page, overline = what_if_script(workspace)
        return Script(title, page, overline, evidence, teaching=True)
    if not place:
        lesson = workspace.experiment.lesson
        page = asking(lesson)[-1] if lesson and not lesson.beats else Page()
        return Script(title, page, teaching=lesson is not None)
    findings = lecture.findings()
    if lecture.on_script and findings is not None:
        return place.script(findings, workspace.data.race.histories)._replace(title=title)
    question = place.open_question(told=findings is not None)
    # A checked beat's detail may give its result away, so an open question goes without it.
    detailed = lecture.on_script and not (place.beat.check and question.text)
    detail = place.beat.detail if detailed else ""
    return Script(title, question, evidence=evidence, teaching=True, detail=detail)


def may_vote(lecture: Lecture) -> bool:
    """Whether the choices are on the slide, as they still are while the answer is trained."""
    return lecture.on_script and bool(_words(lecture).page.choices)


def _as_written(lecture: Lecture) -> bool:
    """Whether the slide shows what the lesson's author saw."""
    return all_hold(lecture.findings()) and lecture.on_script and not lecture.edited


def paragraph(lecture: Lecture) -> str:
    return lecture.beat.paragraph if lecture.beat and _as_written(lecture) else ""


def guidance(lecture: Lecture) -> str:
    """Tell a student how their own answer fared, or what to press."""
    place, guess = lecture.place, lecture.guess
    if not place:
        return ""
    if place.beat.ask and may_vote(lecture):
        if guess:
            return f"You chose {guess}. Press Next, or PageDown, to find out."
        return "Click your answer, or choose it with the Left and Right keys."
    answer = place.lesson.answer
    if not (answer and place.beat.answer and guess and _as_written(lecture)):
        return ""
    if guess == answer:
        return f"You chose {guess}, which is right."
    return f"You chose {guess}, but it is {answer}."


def notes(lecture: Lecture) -> str:
    """Return the lecturer's notes, which tell whether the checks held, without their code."""
    lesson = lecture.workspace.document.experiment.lesson
    findings = lecture.findings() or ()
    if isinstance(findings, str):
        parts = [f"**Not checked:** {as_plain_prose(findings)}"]
    else:
        parts = [f"**Not seen:** {each.claim.says}" for each in findings if not each.holds]
    held = bool(findings) and not parts
    parts += [
        lecture.beat.notes if lecture.beat else "",
        lesson.notes if lesson and not lecture.index else "",
        "*Checked against these runs.*" if held else "",
    ]
    return "\n\n".join(filter(None, dict.fromkeys(map(str.strip, parts))))
