"""The Score and its file.

Start with `score.py`. `score_file.py` reads a file, and `score_schema.py` says what one may hold.
"""
