"""A simulated robot repeats a score and learns from it. The learning rules themselves are in `robots.practice`.

Start with `repetitions`, the practice loop. `trajectory_learning` chooses the goals of each repetition, with
`pattern_generators`. `memory_store` keeps what was learned beside the robot's profile.
"""
