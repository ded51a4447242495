"""Learning from whole recordings: finding repetitions, unsupervised discovery, composition and cross-validation.

Start with `repetition_finder.py` for labelled recordings, and with `discovery.py` for unlabelled ones.
`showings.py` finds and compares the repetitions in a live lesson.
"""
