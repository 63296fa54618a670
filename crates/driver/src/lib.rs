//! A parallel offload driver for clang.
