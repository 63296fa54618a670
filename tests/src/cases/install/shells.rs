//! The archive's manual pages and completions, as man and the shells take them.

use xtask::sdk::SHELLS;

use super::debian::Debian;
use super::{ARCHIVE_BIN, TOOLS, unpack_archive};
use crate::harness::{Scratch, assert_has, cases};

cases! {
    pages_render_and_shells_complete: [SHELLS];
}

/// What is typed before the tab key, and what that must add.
const COMPLETIONS: [(&str, &str); 10] = [
    ("offload-cc --offload-doc", "tor"),
    ("offload-cc -c dot.", "c"),
    ("offload-cc --offload-trace=dot.", "c"),
    ("offload-cc --offload-arch=nat", "ive"),
    ("offload-c++ --offload-arch=sm_90,gfx9-g", "eneric"),
    ("offload-dump --summ", "ary"),
    ("offload-dump --sort reg", "isters"),
    ("offload-cache trim --si", "ze"),
    ("offload-bundler --type gc", "h"),
    ("offload-packager --im", "age"),
];

fn pages_render_and_shells_complete(t: &Scratch) {
    let debian = Debian::with(t, &[&SHELLS], ARCHIVE_BIN);
    unpack_archive(t);
    pages_have_every_flag(t, &debian);
    bash_completes(t, &debian);
    zsh_completes(t, &debian);
    fish_completes(&debian);
}

fn programs() -> impl Iterator<Item = &'static str> {
    ["offload-cc", "offload-c++"].into_iter().chain(TOOLS)
}

fn pages_have_every_flag(t: &Scratch, debian: &Debian) {
    let settings = t.sdk_dir.prefix(&SHELLS).join("etc/manpath.config");
    for program in programs() {
        let man = debian.run("man --warnings=w --no-hyphenation --config-file").arg(&settings);
        let page = man.arg(program).ok();
        assert_eq!(page.stderr, "");

        let help = debian.run(program).arg("--help").ok().stdout;
        let starts = help.lines().filter_map(|line| line.trim().split([' ', ',']).next());
        let flags: Vec<_> =
            starts.filter(|argument| argument.len() > 1 && argument.starts_with('-')).collect();
        assert!(!flags.is_empty());
        assert_has(&page.stdout, &flags);
    }
}

fn bash_completes(t: &Scratch, debian: &Debian) {
    let directory = "prefix/share/bash-completion/completions";
    debian.run(format!("shellcheck --shell=bash {directory}/offload-cc")).ok();
    let start = format!("for file in {directory}/*; do . $file; done");
    type_into(t, debian, "bash --norc -i", &start);
}

fn zsh_completes(t: &Scratch, debian: &Debian) {
    let zsh = t.sdk_dir.prefix(&SHELLS).join("bin/zsh");
    let start = "fpath+=$PWD/prefix/share/zsh/site-functions; autoload compinit; compinit -u";
    type_into(t, debian, &format!("'{}' -f -i", zsh.display()), start);
}

/// Types each line at a terminal, where the programs are functions that record their arguments.
fn type_into(t: &Scratch, debian: &Debian, shell: &str, start: &str) {
    let functions: String =
        programs().map(|name| format!("{name}() {{ echo {name} \"$*\" >>words; }}\n")).collect();
    let lines: String = COMPLETIONS.map(|(typed, _)| format!("{typed}\t\n")).concat();
    // No space may follow the `=`.
    let joined = "offload-cc -O2 -fopenmp-t\tamdgcn";
    t.write("keys", &format!("{start}\n{functions}{lines}{joined}\nexit\n"));
    debian.run("script --quiet /dev/null --command").arg(shell).input("keys").ok();

    let expected = COMPLETIONS.map(|(typed, added)| format!("{typed}{added}\n")).concat();
    assert_eq!(t.text("words"), expected + "offload-cc -O2 -fopenmp-targets=amdgcn\n");
    t.remove("words");
}

fn fish_completes(debian: &Debian) {
    let script =
        "set -p fish_complete_path prefix/share/fish/vendor_completions.d; complete -C $argv";
    for (typed, added) in COMPLETIONS.into_iter().chain([("offload-cc -fopenmp-t", "argets=")]) {
        let offers = debian.run("fish --command").arg(script).arg(typed).ok().stdout;
        let argument = typed.rsplit(' ').next().unwrap();
        assert_eq!(offers.split(['\t', '\n']).next().unwrap(), format!("{argument}{added}"));
    }
}
