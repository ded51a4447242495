"""The robot answers: it responds to a gesture, repeats a movement, or shows one and grades the performer's attempt.

Start with `answerer`, which a live session runs on each frame between the Imitator and the backend. It asks one of the
`interactions` which `prepared_move` to play, and a `switchover` joins that to the imitation. `choice` makes an
interaction from the settings and their `rules`. Taking turns needs the `movement_detector`, and coaching needs
`grading` too.
"""
