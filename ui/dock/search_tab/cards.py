"""What a gallery shows of each hit, and how that is drawn."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from qgis.PyQt.QtCore import QModelIndex, QObject, QRect, QSize, Qt
from qgis.PyQt.QtGui import QColor, QFontMetrics, QImage, QPainter, QPalette
from qgis.PyQt.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

from ....core.layer.hits import Hit
from ....core.layer.schema import ACCEPTED, CORRECTED, REJECTED
from ...text import tr

MARGIN_PX = 4
NOTE_LINES, TITLE_CHARACTERS = 3, 72  # A card has room for these. Unused lines go to the title.
GREEN, RED, BLUE, GREY = "#1a7f37", "#c62828", "#1f5fbf", "#444444"  # White is legible on these.


class PictureSource(Protocol):
    """Where a gallery gets its thumbnails."""

    arrived: Any  # The signal that there are new ones.

    def get(self, hit: Any) -> QImage | None:
        """Return a hit's picture if it has arrived, and otherwise ask for it."""


class Card(NamedTuple):
    """The text that goes with a thumbnail. Empty parts are left out."""

    title: str
    notes: Sequence[str] = ()  # Up to three, of a line each.
    badge: str = ""  # A word or two on the picture, such as a verdict.
    colour: str = GREY  # The badge's.
    tip: str = ""  # More, for whoever points at it.

    @property
    def lines(self) -> list[str]:
        """All the text."""
        return [*filter(None, [self.badge, self.title, *self.notes, self.tip])]


def hit_card(hit: Hit) -> Card:
    """Describe a hit of a search: its caption, why it is listed, its tags and any verdict."""
    tile, facts = hit.record, []
    if not hit.is_match:
        facts.append(tr("not a match"))
    elif hit.score is not None and tile.review != REJECTED:
        facts.append(tr("match {score:.0%}").format(score=hit.score))
    if tile.confidence is not None and not tile.review:
        facts.append(tr("confidence {confidence:.0%}").format(confidence=tile.confidence))
    if tile.model_name not in (None, hit.layer.settings.model_name):
        facts.insert(0, str(tile.model_name))
    badges = {
        ACCEPTED: (tr("accepted"), GREEN),
        CORRECTED: (tr("corrected"), BLUE),
        REJECTED: (tr("rejected"), RED),
    }
    badge, colour = badges.get(tile.review or "", ("" if hit.is_match else tr("only close"), GREY))
    notes = hit.why, ", ".join(hit.tag_labels), " · ".join(facts)
    return Card(tile.caption or tr("No caption"), notes, badge, colour, tile.tile_id or "")


class CardPainter(QStyledItemDelegate):
    """Draws a `HitModel`'s cards, all of one size."""

    def __init__(self, thumbnails: PictureSource, pictures: int, parent: QObject) -> None:
        super().__init__(parent)
        self._thumbnails, self._pictures = thumbnails, pictures
        self.width_px = 150 * pictures

    def size(self, metrics: QFontMetrics) -> QSize:
        """Return the size of a card."""
        title_px = TITLE_CHARACTERS * metrics.averageCharWidth()
        text_px = (NOTE_LINES + math.ceil(title_px / self.width_px)) * _line_px(metrics)
        return QSize(self.width_px, self._picture_size().height() + text_px + 3 * MARGIN_PX)

    def sizeHint(self, option: QStyleOptionViewItem, _index: QModelIndex) -> QSize:
        """See `size`."""
        return self.size(option.fontMetrics)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        """Draw the picture, its badge, and the text below."""
        hit, palette = index.model().hits[index.row()], option.palette
        card, selected = (
            index.model().card(index.row()),
            option.state & QStyle.StateFlag.State_Selected,
        )
        inside = option.rect.adjusted(MARGIN_PX, MARGIN_PX, -MARGIN_PX, -MARGIN_PX)
        picture = QRect(inside.topLeft(), self._picture_size())
        painter.save()
        if selected:
            painter.fillRect(option.rect, palette.highlight())
        painter.fillRect(picture, palette.mid())
        if image := self._thumbnails.get(hit):
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(picture, image)
        if card.badge:
            _draw_badge(painter, picture, card)
        role = QPalette.ColorRole.HighlightedText if selected else QPalette.ColorRole.Text
        below = inside.adjusted(0, picture.height() + MARGIN_PX, 0, 0)
        _draw_text(painter, below, card, QColor(palette.color(role)))
        painter.restore()

    def _picture_size(self) -> QSize:
        width_px = self.width_px - 2 * MARGIN_PX
        return QSize(width_px, width_px // self._pictures)


def _line_px(metrics: QFontMetrics) -> int:
    return metrics.lineSpacing() + 1  # It is rounded, and wrapped lines may need more.


def _draw_badge(painter: QPainter, picture: QRect, card: Card) -> None:
    size = painter.fontMetrics().size(0, card.badge) + QSize(3 * MARGIN_PX, MARGIN_PX)
    box = QRect(picture.topLeft(), size.boundedTo(picture.size()))
    painter.fillRect(box, QColor(card.colour))
    painter.setPen(QColor("white"))
    painter.drawText(box, int(Qt.AlignmentFlag.AlignCenter), card.badge)


def _draw_text(painter: QPainter, box: QRect, card: Card, colour: QColor) -> None:
    metrics, notes = painter.fontMetrics(), [*filter(None, card.notes)]
    above = box.adjusted(0, 0, 0, -len(notes) * _line_px(metrics))
    title, wrap = card.title[: 4 * TITLE_CHARACTERS], int(Qt.TextFlag.TextWordWrap)
    while " " in title and metrics.boundingRect(above, wrap, title).height() > above.height():
        title = f"{title.rpartition(' ')[0]}…"
    painter.setPen(colour)
    painter.drawText(above, wrap, title)
    colour.setAlpha(170)
    painter.setPen(colour)
    notes = [metrics.elidedText(note, Qt.TextElideMode.ElideRight, box.width()) for note in notes]
    painter.drawText(box, int(Qt.AlignmentFlag.AlignBottom), "\n".join(notes))
