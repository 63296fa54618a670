//! A SYCL object that the first release wrote links with today's, and runs.

use super::{assert_answers, build_ask, ours};
use crate::harness::{Scratch, cases};

cases! {
    an_object_in_an_archive: [DPCPP, TOOLS, FIRST_RELEASE];
}

fn an_object_in_an_archive(t: &Scratch) {
    build_ask(t);
    t.released_cc("-fsycl --no-offload-cache -c sycl_answer.cpp").ok();
    t.run("ar rcs libanswer.a sycl_answer.o").ok();
    ours(t, "ask.o sycl_triple.cpp libanswer.a");
    assert_answers(t);
}
