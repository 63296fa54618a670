//! The driver's `--help`, taken apart. Clap cannot describe clang's command line.

use anyhow::{Context, Result, bail};
use target::Processor;

const TEXT: &str = include_str!("../../../crates/driver/src/help.txt");

pub(super) struct Help {
    pub(super) summary: &'static str,
    pub(super) usages: Vec<Row>,
    /// Each heading, and the flags below it.
    pub(super) sections: Vec<(&'static str, Vec<Row>)>,
    pub(super) remark: &'static str,
}

/// A line in two columns.
pub(super) struct Row {
    /// What to type, such as `--offload-jobs=N`.
    pub(super) form: &'static str,
    pub(super) meaning: &'static str,
}

/// What to offer after a flag's `=`.
pub(super) enum Values {
    /// A list of these, with commas.
    Processors(Vec<&'static str>),
    Files,
    Nothing,
}

impl Help {
    pub(super) fn of_driver() -> Result<Self> {
        let paragraphs: Vec<_> = TEXT.trim_end().split("\n\n").collect();
        let [summary, usage, ref sections @ .., remark] = paragraphs[..] else {
            bail!("help.txt needs a summary, a usage and a last remark");
        };
        let sections = sections.iter().map(|&paragraph| section(paragraph));
        Ok(Self {
            summary,
            usages: section(usage)?.1,
            sections: sections.collect::<Result<_>>()?,
            remark,
        })
    }

    pub(super) fn flags(&self) -> impl Iterator<Item = &Row> {
        self.sections.iter().flat_map(|(_, rows)| rows)
    }
}

impl Row {
    fn parse(line: &'static str) -> Result<Self> {
        let columns = line.trim().split_once("  ");
        let (form, meaning) = columns.with_context(|| format!("'{line}' lacks a second column"))?;
        Ok(Self { form, meaning: meaning.trim() })
    }

    /// A flag up to and with its `=`, and the name of its value, which may be empty.
    pub(super) fn split(&self) -> (&'static str, &'static str) {
        self.form.split_at(self.form.find('=').map_or(self.form.len(), |at| at + 1))
    }

    /// `None` for a flag that takes no value.
    pub(super) fn values(&self) -> Option<Values> {
        Some(match self.split() {
            (_, "") => return None,
            ("--offload-arch=", _) => {
                Values::Processors(Processor::names().chain(["native"]).collect())
            }
            (_, "FILE" | "PATH") => Values::Files,
            _ => Values::Nothing,
        })
    }
}

fn section(paragraph: &'static str) -> Result<(&'static str, Vec<Row>)> {
    let (heading, lines) = paragraph.split_once(':').context("help.txt lacks a heading")?;
    Ok((heading, lines.trim().lines().map(Row::parse).collect::<Result<_>>()?))
}
