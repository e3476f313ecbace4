"""Reading, shaping and the spool, up to a verdict: the one engine under `run` and `convert`."""
