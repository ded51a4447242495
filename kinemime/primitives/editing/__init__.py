"""The edits of a score. Each returns a new one, and `Score` has each as a method.

No edit fits a cue again or writes a blend into one. A cue is only moved in time, mirrored, given a layer, or given a
`cut` that keeps its motion as it was, and the player works out each blend. So an edit can always be taken back.

Start with `cutting.py` and `joining.py`. `transforms.py` mirrors and retimes, and `cue_edits.py` changes one cue.
"""
