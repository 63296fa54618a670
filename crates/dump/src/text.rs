//! Text for people: safe names, sizes and tables.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, Write};

use console::style;
use serde::Serializer;

/// Escapes the characters with which a name could steer a terminal or forge a line.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    let steers =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(steers) {
        return text.into();
    }
    let escape = |c: char| if steers(c) { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(escape).collect::<String>().into()
}

/// Puts a value into the JSON as it is shown.
pub(crate) fn as_text<S: Serializer>(value: &impl Display, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(value)
}

/// `1 image` or `2 images`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A dash stands for what is not known.
pub(crate) fn figure(number: Option<impl ToString>) -> Cow<'static, str> {
    number.map_or("-".into(), |number| number.to_string().into())
}

#[derive(Clone, Copy)]
pub(crate) enum Align {
    Left,
    Right,
}

/// Writes rows under a heading. The last column may be of any width, and is not padded.
pub(crate) fn table<'a, const N: usize>(
    out: &mut impl Write,
    columns: [(&str, Align); N],
    rows: impl Iterator<Item = [Cow<'a, str>; N]> + Clone,
) -> io::Result<()> {
    /// A longer cell shifts its own row, and not all others.
    const MAX_WIDTH: usize = 100;
    let mut widths = columns.map(|(title, _)| title.len());
    for row in rows.clone() {
        for (width, cell) in widths.iter_mut().zip(&row[..N - 1]) {
            *width = printable(cell).chars().count().clamp(*width, MAX_WIDTH);
        }
    }
    let line = |row: [Cow<'_, str>; N]| {
        let cells = row.iter().map(|cell| printable(cell)).zip(widths).zip(columns);
        let cells = cells.map(|((cell, width), (_, align))| match align {
            Align::Left => format!("{cell:width$}  "),
            Align::Right => format!("{cell:>width$}  "),
        });
        cells.collect::<String>()
    };
    writeln!(out, "{}", style(line(columns.map(|(title, _)| title.into())).trim_end()).bold())?;
    rows.into_iter().try_for_each(|row| writeln!(out, "{}", line(row).trim_end()))
}
