//! LLVM's bitstream: nested blocks of records, each record a code and a list of numbers.

use std::collections::HashMap;
use std::rc::Rc;

use crate::Error;
use crate::reader::Reader;

const END_BLOCK: u64 = 0;
const ENTER_BLOCK: u64 = 1;
const DEFINE_ABBREVIATION: u64 = 2;
const PLAIN_RECORD: u64 = 3;
const FIRST_ABBREVIATION: u64 = 4;
const OUTERMOST_ID_WIDTH: u32 = 2;
const MAX_WIDTH: u64 = 32;
/// A literal operand takes up no bits, so a long list of them would make short records huge.
const MAX_ENCODINGS: u64 = 64;

const BLOCK_INFO: u64 = 0;
/// In [`BLOCK_INFO`], says which kind of block the abbreviations after it are for.
const SELECT_BLOCK: u64 = 1;

const CHAR6: &[u8; 64] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";

/// How one operand is stored.
#[derive(Clone, Copy)]
enum Encoding {
    Literal(u64),
    Fixed(u32),
    Variable(u32),
    Char6,
    /// A count, and that many of the next encoding.
    Array,
    Blob,
}

type Abbreviation = Box<[Encoding]>;
/// The abbreviations that each kind of block starts with.
type Inherited = HashMap<u64, Vec<Abbreviation>>;

pub(super) struct Record<'a> {
    pub(super) code: u64,
    pub(super) operands: Vec<u64>,
    pub(super) blob: &'a [u8],
}

impl Record<'_> {
    /// The operands of a record that holds a string.
    pub(super) fn bytes(&self) -> Vec<u8> {
        self.operands.iter().map(|&operand| operand as u8).collect()
    }

    pub(super) fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes()).into_owned()
    }
}

pub(super) enum Item<'a> {
    Record(Record<'a>),
    /// Its header states its size, so it costs nothing unless it is read.
    Block(Block<'a>),
}

pub(super) struct Block<'a> {
    pub(super) kind: u64,
    bits: Bits<'a>,
    id_width: u32,
    inherited: Rc<Inherited>,
    /// These are numbered after those that it inherits.
    abbreviations: Vec<Abbreviation>,
    /// What the next nested block inherits.
    for_nested: Rc<Inherited>,
}

impl<'a> Block<'a> {
    /// Takes the outermost block at the start of `input`, if there is one.
    pub(super) fn take(input: &mut Reader<'a>) -> Result<Option<Self>, Error> {
        let mut bits = Bits { input: *input, position: 0 };
        if bits.fixed(OUTERMOST_ID_WIDTH) != Ok(ENTER_BLOCK) {
            return Ok(None);
        }
        let block = Self::enter(&mut bits, Rc::default())?;
        input.take("a bitcode block", bits.position / 8)?;
        Ok(Some(block))
    }

    fn enter(bits: &mut Bits<'a>, inherited: Rc<Inherited>) -> Result<Self, Error> {
        let (kind, id_width) = (bits.variable(8)?, bits.width(4)?);
        bits.align();
        let words = bits.fixed(32)?;
        let bits = Bits { input: bits.bytes("a bitcode block", words * 4)?, position: 0 };
        let (abbreviations, for_nested) = (Vec::new(), Rc::clone(&inherited));
        Ok(Self { kind, bits, id_width, inherited, abbreviations, for_nested })
    }

    pub(super) fn expected(&self, what: &'static str) -> Error {
        self.bits.expected(what)
    }

    /// `None` ends the block.
    pub(super) fn next_item(&mut self) -> Result<Option<Item<'a>>, Error> {
        loop {
            match self.bits.fixed(self.id_width)? {
                END_BLOCK => return Ok(None),
                ENTER_BLOCK => match Self::enter(&mut self.bits, Rc::clone(&self.for_nested))? {
                    block if block.kind == BLOCK_INFO => {
                        self.for_nested = block.block_info()?.into()
                    }
                    block => return Ok(Some(Item::Block(block))),
                },
                DEFINE_ABBREVIATION => self.abbreviations.push(self.bits.abbreviation()?),
                id => return Ok(Some(Item::Record(self.record(id)?))),
            }
        }
    }

    /// Like [`Self::next_item`], but steps over nested blocks.
    pub(super) fn next_record(&mut self) -> Result<Option<Record<'a>>, Error> {
        while let Some(item) = self.next_item()? {
            if let Item::Record(record) = item {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    fn block_info(mut self) -> Result<Inherited, Error> {
        let mut by_kind = Inherited::new();
        let mut kind = BLOCK_INFO;
        loop {
            match self.bits.fixed(self.id_width)? {
                END_BLOCK => return Ok(by_kind),
                DEFINE_ABBREVIATION => {
                    by_kind.entry(kind).or_default().push(self.bits.abbreviation()?);
                }
                id => {
                    let record = self.record(id)?;
                    if let (SELECT_BLOCK, &[selected]) = (record.code, &record.operands[..]) {
                        kind = selected;
                    }
                }
            }
        }
    }

    fn record(&mut self, id: u64) -> Result<Record<'a>, Error> {
        const PLAIN: &[Encoding] = &[Encoding::Variable(6), Encoding::Array, Encoding::Variable(6)];
        let defined = || {
            let inherited = self.inherited.get(&self.kind).into_iter().flatten();
            inherited.chain(&self.abbreviations).nth(id.checked_sub(FIRST_ABBREVIATION)? as usize)
        };
        let encodings = if id == PLAIN_RECORD { Some(PLAIN) } else { defined().map(Box::as_ref) };
        match encodings {
            Some([code, operands @ ..]) => self.bits.record(*code, operands),
            _ => Err(self.expected("a bitcode record")),
        }
    }
}

struct Bits<'a> {
    input: Reader<'a>,
    position: u64,
}

impl<'a> Bits<'a> {
    fn record(&mut self, code: Encoding, mut rest: &[Encoding]) -> Result<Record<'a>, Error> {
        let mut record = Record { code: self.scalar(code)?, operands: Vec::new(), blob: &[] };
        while let Some(&encoding) = rest.split_off_first() {
            match (encoding, rest) {
                // Elements take up bits, so the input's size limits the array's.
                (Encoding::Array, &[element]) if !matches!(element, Encoding::Literal(_)) => {
                    for _ in 0..self.variable(6)? {
                        record.operands.push(self.scalar(element)?);
                    }
                    break;
                }
                (Encoding::Blob, _) => {
                    let size = self.variable(6)?;
                    record.blob = self.bytes("a bitcode blob", size)?.bytes();
                }
                _ => record.operands.push(self.scalar(encoding)?),
            }
        }
        Ok(record)
    }

    fn abbreviation(&mut self) -> Result<Abbreviation, Error> {
        let (offset, count) = (self.offset(), self.variable(5)?);
        if count > MAX_ENCODINGS {
            let (what, unit) = ("a bitcode abbreviation", "operands");
            return Err(Error::OverLimit { what, offset, limit: MAX_ENCODINGS, unit });
        }
        (0..count).map(|_| self.encoding()).collect()
    }

    fn encoding(&mut self) -> Result<Encoding, Error> {
        if self.fixed(1)? == 1 {
            return self.variable(8).map(Encoding::Literal);
        }
        Ok(match self.fixed(3)? {
            kind @ (1 | 2) => match self.width(5)? {
                0 => Encoding::Literal(0),
                width if kind == 1 => Encoding::Fixed(width),
                width => Encoding::Variable(width),
            },
            3 => Encoding::Array,
            4 => Encoding::Char6,
            5 => Encoding::Blob,
            _ => return Err(self.expected("a bitcode operand's encoding")),
        })
    }

    fn scalar(&mut self, encoding: Encoding) -> Result<u64, Error> {
        match encoding {
            Encoding::Literal(value) => Ok(value),
            Encoding::Fixed(width) => self.fixed(width),
            Encoding::Variable(width) => self.variable(width),
            Encoding::Char6 => Ok(CHAR6[self.fixed(6)? as usize].into()),
            Encoding::Array | Encoding::Blob => Err(self.expected("a bitcode number")),
        }
    }

    fn width(&mut self, chunk_width: u32) -> Result<u32, Error> {
        match self.variable(chunk_width)? {
            width @ ..=MAX_WIDTH => Ok(width as u32),
            _ => Err(self.expected("a bitcode field of at most 32 bits")),
        }
    }

    fn fixed(&mut self, width: u32) -> Result<u64, Error> {
        let (start, shift) = (self.position / 8, self.position % 8);
        let size = (shift + u64::from(width)).div_ceil(8);
        let bytes = self.input.part("a bitcode field", start, size)?.bytes();
        self.position += u64::from(width);
        let word = bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        Ok(word >> shift & ((1 << width) - 1))
    }

    /// A number in chunks, of which the top bit says whether another follows.
    fn variable(&mut self, chunk_width: u32) -> Result<u64, Error> {
        let more = 1 << (chunk_width - 1);
        let mut value = 0;
        for shift in (0..u64::BITS).step_by((chunk_width as usize - 1).max(1)) {
            let chunk = self.fixed(chunk_width)?;
            value |= (chunk & !more) << shift;
            if chunk & more == 0 {
                return Ok(value);
            }
        }
        Err(self.expected("a bitcode number of at most 64 bits"))
    }

    fn bytes(&mut self, what: &'static str, size: u64) -> Result<Reader<'a>, Error> {
        self.align();
        let bytes = self.input.part(what, self.position / 8, size)?;
        self.position += size * 8;
        self.align();
        Ok(bytes)
    }

    fn align(&mut self) {
        self.position = self.position.next_multiple_of(32);
    }

    fn expected(&self, what: &'static str) -> Error {
        Error::Expected { what, offset: self.offset() }
    }

    fn offset(&self) -> u64 {
        self.input.offset() + self.position / 8
    }
}
