"""Real servers and the means to drive and break them, for the tests, the chaos run and the benchmarks."""
