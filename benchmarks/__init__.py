"""Speed and ablation benchmarks. docs/reference/benchmarks.md has their results."""
