"""The Library of learned gestures: its entries, how each is made from examples, and its file.

Start with `library.py` and `gesture.py`. `performing.py` turns one gesture into a Score.
"""
