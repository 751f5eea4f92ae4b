"""The pixels of the secondary capture: the marked film, with its answer written below."""

import textwrap

import cv2
import numpy as np

from keras_pneumonia.gateway.wording import RESEARCH_ONLY, describe
from keras_pneumonia.runtime.overlays import fit_screen
from keras_pneumonia.runtime.prediction import Answer

_NARROWEST = 640
_LINE_HEIGHT, _MARGIN, _LETTER_WIDTH = 24, 10, 10
_WARNING, _PLAIN = (255, 210, 60), (255, 255, 255)


def captioned(answer: Answer, picture: np.ndarray) -> np.ndarray:
    """An RGB picture. The film itself stays in the study, so this copy need not be full size."""
    film = fit_screen(picture, _NARROWEST)
    height, width = film.shape[:2]
    page_width = max(width + width % 2, _NARROWEST)
    lines = [*describe(answer), f"Model: {answer.model}"]
    if answer.boxes is None:
        lines.append("Colour shows where the model found evidence, not a lesion's outline.")
    letters = (page_width - 2 * _MARGIN) // _LETTER_WIDTH
    rows = [RESEARCH_ONLY, *(row for line in lines for row in textwrap.wrap(line, letters))]

    page = np.zeros((height + len(rows) * _LINE_HEIGHT + _MARGIN, page_width, 3), np.uint8)
    left = (page_width - width) // 2
    page[:height, left : left + width] = cv2.cvtColor(film, cv2.COLOR_BGR2RGB)
    for number, row in enumerate(rows, 1):
        corner = (_MARGIN, height + number * _LINE_HEIGHT)
        colour = _WARNING if number == 1 else _PLAIN
        cv2.putText(page, row, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, 1, cv2.LINE_AA)
    return page
