"""Reads the data in pickles, joblib's and PyTorch's included, without running them. Start at `files.py`.

Python's own unpickler is never used. `interpreter.py` steps through the opcodes, and knows a fixed set of names, for
which `recipes.py` builds arrays from checked shapes and bytes. Nothing that a file names is imported or called.
"""
