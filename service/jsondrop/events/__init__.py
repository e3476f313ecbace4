"""Each source of news turns its input into object keys on the work topic."""
