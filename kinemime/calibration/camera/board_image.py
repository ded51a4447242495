"""Draws a calibration board, to print or to show on a screen."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from kinemime.calibration.camera.boards import Board
from kinemime.common.errors import InputError
from kinemime.common.outputs import output_file
from kinemime.common.spans import runs

_CELLS_PER_SQUARE = 8  # six for a marker, and a margin of one on each side
_PAPER = (297.0, 210.0)  # mm: A4
_PRINTABLE = (250.0, 180.0)  # mm: fits on US Letter too
_MARGIN = 15.0  # mm
_POINTS_PER_MM = 72 / 25.4
_PNG_SIDE = 2400  # pixels


def print_board(board: Board, path: Path) -> float:
    """Writes a .pdf or a .png, and returns the side of the PDF's squares in millimetres."""
    if path.suffix.lower() not in (".pdf", ".png") or path.is_dir():
        raise InputError(f"{path}: A board is written to a file that ends in .pdf, for paper, or .png, for a screen.")
    is_dark = _dark_cells(board)
    is_dark = np.rot90(is_dark) if board.rows > board.columns else is_dark
    squares = np.array(is_dark.shape[::-1]) / _CELLS_PER_SQUARE
    side = 1000 * board.square if board.square else float(np.floor((_PRINTABLE / squares).min()))
    with output_file(path) as draft:
        if path.suffix.lower() == ".pdf":
            draft.write_bytes(_pdf(is_dark, side, f"Print at 100%. Board {board.spec}, with squares of {side:g} mm."))
        else:
            image = np.where(np.pad(is_dark, _CELLS_PER_SQUARE // 2), 0, 255).astype(np.uint8)
            zoom = _PNG_SIDE // max(image.shape)
            draft.write_bytes(cv2.imencode(".png", image.repeat(zoom, axis=0).repeat(zoom, axis=1))[1].tobytes())
    return side


def _dark_cells(board: Board) -> NDArray[np.bool_]:
    width = _CELLS_PER_SQUARE * (board.columns + 1)
    height = _CELLS_PER_SQUARE * (board.rows + 1)
    if board.is_charuco:
        return board.charuco().generateImage((width, height)) < 128
    return (np.indices((height, width)) // _CELLS_PER_SQUARE).sum(axis=0) % 2 == 0


def _pdf(is_dark: NDArray[np.bool_], side: float, caption: str) -> bytes:
    """One page, larger than A4 if the board is. The cells are filled as one shape, so no seam shows."""
    size = np.array(is_dark.shape[::-1]) * side / _CELLS_PER_SQUARE
    paper = np.maximum(_PAPER, size + 2 * _MARGIN)
    left, bottom = (paper - size) / 2 * _POINTS_PER_MM
    cell = side / _CELLS_PER_SQUARE * _POINTS_PER_MM
    strips = (
        f"{first} {y} {last + 1 - first} 1 re" for y, row in enumerate(is_dark[::-1]) for first, last in runs(row)
    )
    drawing = f"BT /F 8 Tf {left:.2f} {bottom - 24:.2f} Td ({caption}) Tj ET\n"
    drawing += f"{cell:.5f} 0 0 {cell:.5f} {left:.2f} {bottom:.2f} cm\n" + "\n".join(strips) + "\nf"
    objects = (
        "<< /Type /Catalog /Pages 2 0 R /ViewerPreferences << /PrintScaling /None >> >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 {paper[0] * _POINTS_PER_MM:.2f} {paper[1] * _POINTS_PER_MM:.2f}] "
        "/Contents 4 0 R /Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >> >> >>",
        f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
    )
    text = "%PDF-1.6\n"
    index = "xref\n0 5\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        index += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    return f"{text}{index}trailer\n<< /Size 5 /Root 1 0 R >>\nstartxref\n{len(text)}\n%%EOF\n".encode()
