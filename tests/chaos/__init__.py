"""Three workers, many files and a seeded series of faults; then an independent count of what arrived."""
