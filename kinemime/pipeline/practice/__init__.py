"""A simulated robot repeats a score and learns from it; what it learns is kept."""
