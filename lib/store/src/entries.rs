//! The body of a record: keys that were set or removed, in order.

use crate::StoreError;
use crate::execute::PART_BYTES;
use bytes::Bytes;
use prost::encoding::{decode_varint, encode_varint};
use pvw_proto::v1;
use std::collections::BTreeMap;

/// Each entry is the key's length, the key, the value's length plus one (zero for a removal), and the value.
#[derive(Debug, Default)]
pub struct Entries(Vec<u8>);

impl Entries {
    pub fn reserve(&mut self, bytes: usize) {
        self.0.reserve(bytes);
    }

    pub fn set(&mut self, key: &[u8], value: &impl prost::Message) {
        self.start(key, Some(value.encoded_len()));
        value.encode_raw(&mut self.0);
    }

    pub fn set_or_remove(&mut self, key: &[u8], value: Option<&impl prost::Message>) {
        match value {
            Some(value) => self.set(key, value),
            None => self.start(key, None),
        }
    }

    /// Cuts `all` into bodies that each just reach `PART_BYTES`.
    pub(crate) fn parts<'a>(all: impl Iterator<Item = (&'a Bytes, &'a Option<Bytes>)>) -> impl Iterator<Item = Self> {
        let mut rest = all.peekable();
        std::iter::from_fn(move || {
            let mut entries = rest.peek().map(|_| Self::default())?;
            while let Some((key, value)) = rest.next_if(|_| entries.size() < PART_BYTES) {
                entries.copy(key, value.as_deref());
            }
            Some(entries)
        })
    }

    /// For a value that is encoded already.
    pub fn copy(&mut self, key: &[u8], value: Option<&[u8]>) {
        self.start(key, value.map(<[u8]>::len));
        self.0.extend_from_slice(value.unwrap_or_default());
    }

    /// The value is the tag and then the bytes.
    pub(crate) fn copy_tagged(&mut self, key: &[u8], tag: u8, bytes: &[u8]) {
        self.start(key, Some(1 + bytes.len()));
        self.0.push(tag);
        self.0.extend_from_slice(bytes);
    }

    fn start(&mut self, key: &[u8], value_bytes: Option<usize>) {
        encode_varint(key.len() as u64, &mut self.0);
        self.0.extend_from_slice(key);
        encode_varint(value_bytes.map_or(0, |bytes| bytes as u64 + 1), &mut self.0);
    }

    /// `start` is what the size was before that entry was added.
    #[inline(always)]
    pub(crate) fn at(&self, start: usize) -> Entry<'_> {
        Entry::read(&mut &self.0[start..]).unwrap_or_default()
    }

    pub fn apply_to(self, image: &mut impl Image) -> Result<(), StoreError> {
        replay("a draft", self.into_bytes(), image)
    }

    pub(crate) fn size(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn into_bytes(self) -> Bytes {
        self.0.into()
    }
}

/// State that is rebuilt from entries.
pub trait Image: Default {
    /// `value` is `None` for a removal.
    fn apply(&mut self, key: Bytes, value: Option<Bytes>) -> Result<(), String>;
}

/// The latest of each key, removals included.
impl Image for BTreeMap<Bytes, Option<Bytes>> {
    fn apply(&mut self, key: Bytes, value: Option<Bytes>) -> Result<(), String> {
        self.insert(key, value);
        Ok(())
    }
}

pub(crate) fn decode_record(name: &str, body: Bytes) -> Result<v1::Record, StoreError> {
    prost::Message::decode(body).map_err(|error| StoreError::damaged(name, error))
}

pub(crate) fn replay(name: &str, entries: Bytes, image: &mut impl Image) -> Result<(), StoreError> {
    let mut rest = &entries[..];
    while !rest.is_empty() {
        let Entry { key, value } = Entry::split_off(name, &mut rest)?;
        let (key, value) = (entries.slice_ref(key), value.map(|value| entries.slice_ref(value)));
        image.apply(key, value).map_err(|error| StoreError::damaged(name, error))?;
    }
    Ok(())
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Entry<'a> {
    pub key: &'a [u8],
    pub value: Option<&'a [u8]>,
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn split_off(name: &str, entries: &mut &'a [u8]) -> Result<Self, StoreError> {
        Self::read(entries).ok_or_else(|| StoreError::damaged(name, "an entry is cut short"))
    }

    #[inline(always)]
    pub fn read(entries: &mut &'a [u8]) -> Option<Self> {
        let key_bytes = read_length(entries)?;
        let key = entries.split_off(..key_bytes)?;
        let value = match read_length(entries)?.checked_sub(1) {
            Some(value_bytes) => Some(entries.split_off(..value_bytes)?),
            None => None,
        };
        Some(Self { key, value })
    }
}

#[inline(always)]
fn read_length(from: &mut &[u8]) -> Option<usize> {
    match **from {
        [short @ ..0x80, ..] => from.split_off_first().map(|_| short.into()),
        _ => decode_varint(from).ok()?.try_into().ok(),
    }
}

pub(crate) fn has_value((_, value): &(&Bytes, &Option<Bytes>)) -> bool {
    value.is_some()
}
