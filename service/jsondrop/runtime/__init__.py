"""Puts the service together: its processes, their start and their stop."""
