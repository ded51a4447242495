"""Learning and recognition on files: `from_files.py` builds a library, and `recognize.py` labels a recording."""
