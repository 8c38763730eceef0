"""A report's page: one HTML file that holds no script and fetches nothing. All text stays text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from string import Template

TEMPLATE = Path(__file__).with_name("report.html")
SHORT_ROWS = 15  # A table of no more is printed on one page.


@dataclass(frozen=True)
class Figures:
    """A table. The first cell of a row says what the others are of."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    total: Sequence[str] = ()  # A last row, which is set apart.


@dataclass(frozen=True)
class Card:
    """A tile: its picture as a data URL, a line of text, and smaller notes."""

    label: str
    picture: str | None
    text: str = ""
    notes: Sequence[str] = ()
    warning: str = ""
    is_pair: bool = False  # Whether the picture is of two dates, side by side.


@dataclass(frozen=True)
class Page:
    """All that a report says, in its order."""

    title: str
    question: str
    answers: Sequence[str] = ()
    map_html: str = ""  # See `draw_map`.
    notices: Sequence[str] = ()
    figures: Sequence[Figures] = ()
    cards: Mapping[str, Sequence[Card]] = field(default_factory=dict)  # By heading.
    method: Mapping[str, str] = field(default_factory=dict)

    def write(self, path: Path) -> None:
        """Create the file."""
        page = Template(TEMPLATE.read_text("utf-8")).substitute(
            title=escape(self.title),
            question=escape(self.question),
            answers=_each('p class="answer"', self.answers),
            map=self.map_html,
            notices=_each('p class="note"', self.notices),
            tables="\n".join(map(_table, self.figures)),
            cards="\n".join(_section(heading, own) for heading, own in self.cards.items() if own),
            method="\n".join(
                f"<div>{_each('dt', [term])}{_each('dd', [text])}</div>"
                for term, text in self.method.items()
                if text
            ),
        )
        path.write_text(page, "utf-8")


def sentence_case(text: str) -> str:
    """Return `text` with a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def _each(opening: str, texts: Iterable[str]) -> str:
    """Put each text in an element of its own."""
    return "".join(f"<{opening}>{escape(text)}</{opening.split(maxsplit=1)[0]}>" for text in texts)


def _table(figures: Figures) -> str:
    rows = [f"<tr>{_each('td', row)}</tr>" for row in figures.rows]
    rows += [f'<tr class="total">{_each("td", figures.total)}</tr>'] * bool(figures.total)
    header = f"<thead><tr>{_each('th', figures.header)}</tr></thead>" * bool(figures.header)
    note = _each('p class="note"', filter(None, [figures.note]))
    table = "\n".join([f"<table>{header}", *rows, "</table>"])
    kind = "short" if len(rows) <= SHORT_ROWS else "long"
    return f'<section class="{kind}">{_each("h2", [figures.title])}{table}{note}</section>'


def _section(heading: str, cards: Sequence[Card]) -> str:
    return f'{_each("h2", [heading])}\n<div class="cards">{"".join(map(_card, cards))}</div>'


def _card(card: Card) -> str:
    label, text = escape(card.label), escape(card.text)
    return (
        f'<figure id="tile-{label}" class="{"pair" if card.is_pair else "one"}">'
        + (f'<img src="{card.picture}" alt="{text or label}">' if card.picture else "")
        + f"<figcaption>{_each('em', filter(None, [card.warning]))}<strong>{label}.</strong> {text}"
        f"{_each('small', filter(None, card.notes))}</figcaption></figure>"
    )
