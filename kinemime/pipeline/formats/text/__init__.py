"""Fast parsing and printing of numeric text. Start at `tables.py`; `numbers.py` holds its kernels."""
