//! A table of NUL-terminated strings, laid out as LLVM's tools do so that outputs compare equal.

use std::collections::HashMap;

pub(crate) struct StringTable<'a> {
    pub(crate) bytes: Vec<u8>,
    offsets: HashMap<&'a str, usize>,
}

impl<'a> StringTable<'a> {
    pub(crate) fn new(strings: impl IntoIterator<Item = &'a str>) -> Self {
        // In descending order of reversed spelling, a suffix follows a string that it can share.
        let mut strings: Vec<_> = strings.into_iter().filter(|string| !string.is_empty()).collect();
        strings.sort_unstable_by(|a, b| b.bytes().rev().cmp(a.bytes().rev()));

        let mut table = Self { bytes: vec![0], offsets: HashMap::from([("", 0)]) };
        let mut last_stored = "";
        for string in strings {
            if !last_stored.ends_with(string) {
                table.bytes.extend(string.as_bytes());
                table.bytes.push(0);
                last_stored = string;
            }
            table.offsets.insert(string, table.bytes.len() - 1 - string.len());
        }
        table
    }

    /// The offset of one of the strings that the table was made from.
    pub(crate) fn offset(&self, string: &str) -> usize {
        self.offsets[string]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suffixes_and_repeats_are_stored_once() {
        let table = StringTable::new(["arch", "triple", "march", "", "arch"]);
        assert_eq!(table.bytes, b"\0march\0triple\0");
        assert_eq!(["", "march", "arch", "triple"].map(|s| table.offset(s)), [0, 1, 2, 7]);
    }
}
