"""Vector quantization of windows of movement.

`innate_codebook.py` classifies a window's shape: hold, line, arc, circle or oscillation. `learned_codebook.py` matches
a window with a library's gestures by dynamic time warping (`dtw.py`), and `lvq.py` trains it. Start with `windows.py`.
"""
