"""From a file of unknown shape to a config that converts it."""
