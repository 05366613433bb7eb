"""Results as tables in Jupyter."""

from collections.abc import Mapping, Sequence
from html import escape

_MOST_ROWS = 80  # as many as a race can have


def _cell_text(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _html_text(text: str) -> str:
    """Jupyter would typeset what stands between two dollar signs in one element."""
    return escape(text).replace("$", "<span>$</span>")


def html_table(heading: str, rows: Sequence[Mapping[str, object]], note: str = "") -> str:
    """Columns that are empty throughout are left out."""
    columns = [key for key in rows[0] if any(row[key] is not None for row in rows)] if rows else []

    def line(tag: str, texts: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{_html_text(text)}</{tag}>' for text in texts)}</tr>"

    body = "".join(
        line("td", [_cell_text(row[key]) for key in columns]) for row in rows[:_MOST_ROWS]
    )
    if len(rows) > _MOST_ROWS:
        note = f"{note} The first {_MOST_ROWS} of {len(rows):,} rows; summary() has them all."
    return (
        f"<p>{_html_text(f'{heading}. {note}'.strip())}</p>"
        f"<table><thead>{line('th', columns)}</thead><tbody>{body}</tbody></table>"
    )
