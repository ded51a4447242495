"""Converts recordings and scores into output files. Start at `conversion.py`.

A `Take` (`take.py`) reads, transcribes and performs one input under its `Settings` (`settings.py`).
`output_formats.py` says how each output is written, and `batch.py` converts many inputs in parallel.
"""
