"""What an operator does beside the service: check, drop, list and replay."""
