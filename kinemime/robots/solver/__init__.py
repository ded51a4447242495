"""The compiled retargeter: its state, its tasks, and the step that solves them."""
