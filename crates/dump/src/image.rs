//! What is found in a file, whichever container held it and however it is shown.

use std::ops::Range;
use std::ptr;

use formats::bundle::compressed;
use formats::expand::Codec;
use rayon::iter::Either;
use rayon::prelude::*;
use serde::{Serialize, Serializer};

use crate::error::Error;
pub(crate) use crate::kind::Format;
use crate::span::Span;

impl Serialize for Format {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// What an image is, and what it is for.
#[derive(Clone, Serialize)]
pub(crate) struct Label {
    pub(crate) kind: Format,
    pub(crate) arch: String,
    pub(crate) triple: String,
    pub(crate) producer: String,
}

impl Label {
    pub(crate) fn new(kind: Format, arch: &str, triple: &str, producer: &str) -> Self {
        Self { kind, arch: arch.into(), triple: triple.into(), producer: producer.into() }
    }

    /// The processor, or the triple where there is none.
    pub(crate) fn processor(&self) -> &str {
        if self.arch.is_empty() { &self.triple } else { &self.arch }
    }
}

/// Stored bytes that expand to one image or several.
#[derive(Clone)]
pub(crate) struct Payload {
    pub(crate) stored: Span,
    pub(crate) packing: Packing,
    pub(crate) size: u64,
}

#[derive(Clone, Copy)]
pub(crate) enum Packing {
    Plain,
    Codec(Codec),
    CompressedBundle,
}

impl Payload {
    pub(crate) fn expand(&self) -> Result<Span, Error> {
        Ok(self.stored.decoded(match self.packing {
            Packing::Plain => return Ok(self.stored.clone()),
            Packing::Codec(codec) => codec.expand(&self.stored, self.size)?,
            Packing::CompressedBundle => compressed::Header::parse(&self.stored)?.expand()?,
        }))
    }
}

/// All that is known of an image without reading it.
#[derive(Clone, Serialize)]
pub(crate) struct Info {
    /// Its number in its unit.
    pub(crate) index: usize,
    /// Images with the same number are alternatives, of which a runtime picks one.
    pub(crate) bundle: Option<usize>,
    #[serde(flatten)]
    pub(crate) label: Label,
    pub(crate) offset: u64,
    /// Images that are compressed together share the stored size in proportion to their sizes.
    pub(crate) stored: u64,
    pub(crate) expanded: u64,
}

/// One device image.
pub(crate) struct Image {
    pub(crate) info: Info,
    pub(crate) payload: Payload,
    start: u64,
}

impl Image {
    /// The image at `range` of the expanded `payload`.
    pub(crate) fn new(label: Label, payload: Payload, range: Range<u64>) -> Self {
        let expanded = range.end - range.start;
        let (offset, stored) = (payload.stored.offset(), payload.stored.size());
        let stored = share(stored, expanded, payload.size);
        let info = Info { index: 0, bundle: None, label, offset, stored, expanded };
        Self { info, payload, start: range.start }
    }

    pub(crate) fn plain(label: Label, stored: Span) -> Self {
        let size = stored.size();
        Self::new(label, Payload { stored, packing: Packing::Plain, size }, 0..size)
    }

    fn blame(&self, error: Error) -> Error {
        error.within(format_args!("image {}", self.info.index), self.info.offset)
    }
}

/// `amount * part / whole`, without overflow.
pub(crate) fn share(amount: u64, part: u64, whole: u64) -> u64 {
    (u128::from(amount) * u128::from(part) / u128::from(whole.max(1))) as u64
}

/// Hands each image's expanded bytes to `read`, on all cores. A payload is expanded once, and is
/// held only while its images are read. The results and the errors each keep their order.
pub(crate) fn read_all<T: Send>(
    images: &[&Image],
    read: impl Fn(&Info, Span) -> Result<T, Error> + Sync,
) -> (Vec<T>, Vec<Error>) {
    let read_one = |image: &Image, expanded: &Span| {
        read(&image.info, expanded.part(image.start, image.info.expanded)?)
    };
    let read_group = |group: &[&Image]| match group[0].payload.expand() {
        Ok(all) => group.iter().map(|it| read_one(it, &all).map_err(|e| it.blame(e))).collect(),
        Err(error) => vec![Err(group[0].blame(error))],
    };
    let groups: Vec<_> =
        images.chunk_by(|a, b| ptr::eq(&*a.payload.stored, &*b.payload.stored)).collect();
    // Images differ in size a thousandfold, so each is a task of its own.
    let results = groups.into_par_iter().with_max_len(1).flat_map_iter(read_group);
    results.partition_map(|result| result.map_or_else(Either::Right, Either::Left))
}

/// The images of one container, with an error in place of each damaged one.
pub(crate) type Bundle = Vec<Result<Image, Error>>;

/// Adds to each error of a bundle the `place` that it is in.
pub(crate) fn within(bundle: Bundle, place: impl ToString + Copy, offset: u64) -> Bundle {
    bundle.into_iter().map(|image| image.map_err(|error| error.within(place, offset))).collect()
}

/// A file, or one member of an archive or wheel. A damaged part does not hide the other images.
#[derive(Default)]
pub(crate) struct Unit {
    /// `file` or `file(member)`.
    pub(crate) name: String,
    /// A host file's format, as binutils name it. A bare container has none.
    pub(crate) format: Option<&'static str>,
    pub(crate) images: Vec<Image>,
    pub(crate) errors: Vec<Error>,
    /// How many numbers have been given to bundles.
    pub(crate) bundles: usize,
    /// How many containers have no image, as after an edit that kept none. They get no numbers.
    pub(crate) empty_bundles: usize,
    /// Whether it is a file of a directory or wheel with nothing but one processor's container.
    pub(crate) is_for_one_processor: bool,
}

impl Unit {
    pub(crate) fn add_bundle(&mut self, bundle: Bundle) {
        self.empty_bundles += usize::from(bundle.is_empty());
        self.add_to_bundle(self.bundles, bundle);
    }

    /// `number` is that of the next bundle, or of an earlier one.
    pub(crate) fn add_to_bundle(&mut self, number: usize, bundle: Bundle) {
        self.bundles += usize::from(number == self.bundles && bundle.iter().any(Result::is_ok));
        bundle.into_iter().for_each(|image| self.add(image, Some(number)));
    }

    /// Adds an image that is in no container.
    pub(crate) fn add_loose(&mut self, image: Result<Image, Error>) {
        self.add(image, None);
    }

    fn add(&mut self, image: Result<Image, Error>, bundle: Option<usize>) {
        match image {
            Ok(mut image) => {
                (image.info.index, image.info.bundle) = (self.images.len(), bundle);
                self.images.push(image);
            }
            Err(error) => self.errors.push(error),
        }
    }
}
