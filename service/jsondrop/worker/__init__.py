"""Owns partitions of the work topic, and takes each of their files from the inbox to its outcome."""
