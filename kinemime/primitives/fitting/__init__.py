"""Finding the innate primitives in a movement, and fitting their parameters."""
