"""What stands between every controller and every driver."""
