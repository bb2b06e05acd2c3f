"""Tables that are too long or too wide for memory. docs/benchmarks.md has the method."""
