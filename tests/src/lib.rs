//! End-to-end cases against real compilers.
