//! Actions to jobs, and the tools that run them.
