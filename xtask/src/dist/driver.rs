//! The driver's manual page and completions. Clap's would put a space where clang needs an `=`.

use clap_mangen::roff::{Roff, bold, italic, roman};

use super::help::{Help, Row, Values};
use super::{CXX_DRIVER, DOCUMENTS, DRIVER, VERSION};

pub(super) fn manual(help: &Help) -> String {
    let mut page = Roff::new();
    page.control("TH", [DRIVER, "1", "\"\"", &format!("{DRIVER} {VERSION}")]);
    page.control("SH", ["NAME"]);
    page.text([roman(format!("{DRIVER}, {CXX_DRIVER} - {}", help.summary))]);
    page.control("SH", ["SYNOPSIS"]);
    for usage in &help.usages {
        page.control("TP", []).text([bold(usage.form)]).text([roman(usage.meaning)]);
    }
    for (heading, flags) in &help.sections {
        page.control("SH", [heading.to_uppercase().as_str()]);
        for flag in flags {
            let (name, value) = flag.split();
            page.control("TP", []).text([bold(name), italic(value)]).text([roman(flag.meaning)]);
        }
    }
    page.control("PP", []).text([roman(help.remark)]);
    page.control("SH", ["SEE ALSO"]);
    page.text([roman(format!("The whole manual is in {DOCUMENTS}."))]);
    page.render()
}

pub(super) fn bash(help: &Help) -> String {
    let arm = |flag: &Row| {
        let action = match flag.values()? {
            // Bash replaces the word from the `=` on, so the names before a comma are put back.
            Values::Processors(names) => format!(
                r#"mapfile -t COMPREPLY < <(compgen -P "${{2%"${{2##*,}}"}}" -W '{}' -- "${{2##*,}}")"#,
                names.join(" ")
            ),
            Values::Files => String::new(),
            Values::Nothing => "compopt +o default".into(),
        };
        Some(format!("    {}*) {action} ;;\n", flag.split().0))
    };
    let arms: String = help.flags().filter_map(arm).collect();
    let flags = help.flags().map(|flag| flag.split().0).collect::<Vec<_>>().join(" ");
    format!(
        r#"_offload_cc() {{
  local typed=${{COMP_LINE:0:COMP_POINT}}
  case ${{typed##*[[:space:]]}} in
{arms}    -*)
      mapfile -t COMPREPLY < <(compgen -W '{flags}' -- "$2")
      [[ ${{COMPREPLY[0]-}} != *= ]] || compopt -o nospace ;;
  esac
}}
complete -o default -F _offload_cc {DRIVER} {CXX_DRIVER}
"#
    )
}

pub(super) fn zsh(help: &Help) -> String {
    let line = |flag: &Row| {
        let (name, value) = flag.split();
        let meaning = flag.meaning.replace('\'', r"'\''").replace(':', r"\:").replace(']', r"\]");
        let action = match flag.values() {
            None => return format!("  '{name}[{meaning}]' \\\n"),
            Some(Values::Processors(names)) => format!("_sequence compadd - {}", names.join(" ")),
            Some(Values::Files) => "_files".into(),
            Some(Values::Nothing) => " ".into(),
        };
        format!("  '*{name}-[{meaning}]:{value}:{action}' \\\n")
    };
    let lines: String = help.flags().map(line).collect();
    format!("#compdef {DRIVER} {CXX_DRIVER}\n\n_arguments \\\n{lines}  '*:file:_files'\n")
}

pub(super) fn fish(help: &Help, program: &str) -> String {
    let lines = |flag: &Row| {
        let name = flag.split().0;
        let dashes = if name.starts_with("--") { "-l" } else { "-o" };
        let start = format!("complete -c {program} {dashes} {}", name.trim_start_matches('-'));
        let mut lines = format!("{start} -d '{}'\n", flag.meaning.replace('\'', r"\'"));
        if let Some(Values::Processors(names)) = flag.values() {
            let (start, names) = (start.trim_end_matches('='), names.join(" "));
            let is_typed = format!("string match -q -- \"{name}*\" (commandline -ct)");
            lines += &format!("{start} -n '{is_typed}' -xa '(__fish_append , {names})'\n");
        }
        lines
    };
    help.flags().map(lines).collect()
}
