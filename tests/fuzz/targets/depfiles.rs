//! Fuzzes [`fuzz::depfiles`].
#![cfg_attr(fuzzing, no_main)]

fuzz::target!(depfiles);
