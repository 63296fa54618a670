//! Runs a graph of jobs in parallel.
