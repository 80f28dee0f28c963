"""What the benchmarks of the fuzzers' search need: running an engine, and mutating mrt."""
