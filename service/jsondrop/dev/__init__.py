"""Real servers on loopback, and a first run of the service on them."""
