"""What the service keeps, and how what clients send gets there."""
