//! Set-up, demo, checks and benchmarks.
