"""SVG shapes for the pages of a camera and of a performer."""

from xml.etree.ElementTree import Element

from kinemime.common.geometry import Array
from kinemime.pipeline.reports.pages.markup import tag

BLUE = "#2f6fed"
RED = "#e8505b"
GREY = "#b4bccb"
SIDE = 500.0  # of a drawing, in its own units


def polyline(points: Array | list, colour: str, width: float = 1.0, fill: str = "none") -> Element:
    text = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return tag("polyline", points=text, fill=fill, stroke=colour, stroke_width=width)


def label(place: Array | tuple[float, float], text: str) -> Element:
    return tag("text", text, x=f"{place[0]:.0f}", y=f"{place[1]:.0f}", font_size=13, fill="currentColor")


def drawing(size: Array | tuple[float, float], *marks: Element) -> Element:
    style = f"display:block;width:100%;max-width:{size[0]:.0f}px"
    return tag("svg", *marks, viewBox=f"0 0 {size[0]:.0f} {size[1]:.0f}", role="img", style=style)
