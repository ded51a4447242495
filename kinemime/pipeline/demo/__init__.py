"""The built-in demonstration: `dance.py` runs the whole pipeline on the Macarena."""
