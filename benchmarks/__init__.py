"""Speed, memory and accuracy beside peers. docs/benchmarks.md has the figures and the method."""
