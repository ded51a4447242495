"""The Macarena as a score that ships with the package, for the demo, the starter library and the balance trials."""

from pathlib import Path

MACARENA = Path(__file__).with_name("macarena.score.json")
