"""What the service keeps. Start with `store`; `catalog` resolves the ids that clients use."""
