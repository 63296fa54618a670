//! What work is known to depend on before it starts.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::Digest;

/// Named fields in order. The same fields give the digest and the reason for a miss.
#[derive(Debug, Clone, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Key(Vec<Field>);

#[derive(Debug, Clone, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
enum Field {
    Word(Vec<u8>),
    Named { name: String, value: Vec<u8> },
}

impl Key {
    /// `kind` keeps different sorts of entries apart.
    pub fn new(kind: &str) -> Self {
        Self(Vec::new()).with("the kind of job", kind)
    }

    /// Adds a value, which a miss calls `name`.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, value: impl AsRef<[u8]>) -> Self {
        self.0.push(Field::Named { name: name.into(), value: value.as_ref().into() });
        self
    }

    /// Adds the words of a command.
    #[must_use]
    pub fn with_words(mut self, words: impl IntoIterator<Item = Vec<u8>>) -> Self {
        self.0.extend(words.into_iter().map(Field::Word));
        self
    }

    /// The hash of all fields, each with its length.
    pub fn digest(&self) -> Digest {
        digest_of(self)
    }

    /// What has changed since `earlier`, if anything.
    pub(crate) fn change_since(&self, earlier: &Self) -> Option<String> {
        let first_lacking = |of: &Self, other: &Self, verb: &str| {
            let count = |key: &Self, field| key.0.iter().filter(|it| *it == field).count();
            Some(match of.0.iter().find(|&field| count(of, field) > count(other, field))? {
                Field::Named { name, .. } => format!("{name} changed"),
                Field::Word(word) => {
                    format!("'{}' {verb}", String::from_utf8_lossy(word).replace('\0', "%"))
                }
            })
        };
        first_lacking(self, earlier, "is new")
            .or_else(|| first_lacking(earlier, self, "is gone"))
            .or_else(|| (self != earlier).then(|| "the order of the flags changed".into()))
    }
}

pub(crate) fn digest_of(value: &impl BorshSerialize) -> Digest {
    crate::digest(&borsh::to_vec(value).expect("no list has 2^32 items"))
}
