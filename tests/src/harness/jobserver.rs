//! The kind of jobserver that ninja and newer makes offer.

use std::fs::File;
use std::io::{Read, Write};

use super::Scratch;

pub(crate) struct Jobserver {
    /// The value of `MAKEFLAGS` that advertises it.
    pub(crate) flags: String,
    fifo: File,
    tokens: usize,
}

impl Jobserver {
    pub(crate) fn new(t: &Scratch, tokens: usize) -> Self {
        t.run("mkfifo tokens").ok();
        let mut fifo = File::options().read(true).write(true).open(t.path("tokens")).unwrap();
        fifo.write_all(&vec![b'+'; tokens]).unwrap();
        let flags =
            format!("-j{} --jobserver-auth=fifo:{}", tokens + 1, t.path("tokens").display());
        Self { flags, fifo, tokens }
    }

    #[track_caller]
    pub(crate) fn assert_has_all_tokens(&self) {
        // The mark keeps the read from blocking if every token was lost.
        (&self.fifo).write_all(b".").unwrap();
        let mut held = [0; 64];
        let count = (&self.fifo).read(&mut held).unwrap() - 1;
        assert_eq!(count, self.tokens, "tokens were lost or invented");
        (&self.fifo).write_all(&held[..count]).unwrap();
    }
}
