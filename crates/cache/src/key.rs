//! Cache keys: what is known about a job before it runs.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::Digest;

/// An ordered list of fields. They are hashed for a lookup, and compared to explain a miss.
#[derive(Debug, Clone, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Key(Vec<Field>);

#[derive(Debug, Clone, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
enum Field {
    Argument(Vec<u8>),
    Named { name: String, value: Vec<u8> },
}

impl Key {
    /// Starts a key. Keys of different `kind` never collide.
    pub fn new(kind: &str) -> Self {
        Self(Vec::new()).with("the kind of job", kind)
    }

    /// Adds a value. The explanation of a miss refers to it as `name`.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, value: impl AsRef<[u8]>) -> Self {
        self.0.push(Field::Named { name: name.into(), value: value.as_ref().into() });
        self
    }

    /// Adds the arguments of a command.
    #[must_use]
    pub fn with_arguments(mut self, arguments: impl IntoIterator<Item = Vec<u8>>) -> Self {
        self.0.extend(arguments.into_iter().map(Field::Argument));
        self
    }

    /// The hash of all fields, each with its length.
    pub fn digest(&self) -> Digest {
        digest_of(self)
    }

    /// What has changed since `earlier`, if anything.
    pub(crate) fn change_since(&self, earlier: &Self) -> Option<String> {
        let first_missing = |of: &Self, other: &Self, verb: &str| {
            let count = |key: &Self, field| key.0.iter().filter(|it| *it == field).count();
            Some(match of.0.iter().find(|&field| count(of, field) > count(other, field))? {
                Field::Named { name, .. } => format!("{name} changed"),
                Field::Argument(argument) => {
                    format!("'{}' {verb}", String::from_utf8_lossy(argument).replace('\0', "%"))
                }
            })
        };
        first_missing(self, earlier, "is new")
            .or_else(|| first_missing(earlier, self, "is gone"))
            .or_else(|| (self != earlier).then(|| "the order of the flags changed".into()))
    }
}

pub(crate) fn digest_of(value: &impl BorshSerialize) -> Digest {
    crate::digest(&borsh::to_vec(value).expect("no list has 2^32 items"))
}
