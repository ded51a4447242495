"""Long work that a client orders and comes back for."""
