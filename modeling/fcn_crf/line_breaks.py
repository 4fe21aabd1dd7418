"""Distinguishes a hard-wrapped line from a list item."""

import numpy as np

NEIGHBOUR_LINE_COUNT = 4  # on each side
WIDTH_TOLERANCE = 0.25  # relative difference between the line widths of one paragraph
MIN_PROSE_WIDTH = 10  # narrower lines are often items, even beside prose


def detect_wrapped_lines(
    widths: np.ndarray, is_punctuated: np.ndarray, paragraph_ids: np.ndarray, *, equal_widths_wrap: bool
) -> np.ndarray:
    """Return a mask of the lines that continue on the next one: those about as wide as a nearby line of prose.

    A line is prose if it is punctuated. With `equal_widths_wrap`, for text that wraps at any character, so is a
    line that is exactly as wide as the previous one and not narrow.
    """
    matches_previous = np.append(False, (np.diff(widths) == 0) & (np.diff(paragraph_ids) == 0))
    is_prose = is_punctuated | (matches_previous & (widths >= MIN_PROSE_WIDTH) & equal_widths_wrap)
    neighbours = np.arange(len(widths))[:, None] + np.arange(-NEIGHBOUR_LINE_COUNT, NEIGHBOUR_LINE_COUNT + 1)
    neighbours = neighbours.clip(0, len(widths) - 1)
    width, neighbour_widths = widths[:, None], widths[neighbours]
    # The neighbour may be a paragraph's last line, which can have any smaller width.
    is_similar = (neighbour_widths <= width * (1 + WIDTH_TOLERANCE)) & (
        (neighbour_widths >= width * (1 - WIDTH_TOLERANCE)) | (width >= MIN_PROSE_WIDTH)
    )
    return (is_prose[neighbours] & is_similar & (paragraph_ids[neighbours] == paragraph_ids[:, None])).any(1)
