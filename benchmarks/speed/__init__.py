"""jsondrop beside a plain pipeline and kcat, on a real broker. See docs/performance.md."""
