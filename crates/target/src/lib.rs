//! Triples, processors and target IDs.
