//! The wrapping of every stored object: a mark, a format version and a checksum.

use crate::StoreError;
use bytes::Bytes;

const MARK: &[u8; 4] = b"pvw\0";
/// The newest that this build knows.
pub const FORMAT: u32 = 2;
const HEADER_BYTES: usize = 12;

/// Covers the name too, so that an object copied to the wrong place is noticed.
fn checksum(name: &str, format: u32, body: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    [name.as_bytes(), &format.to_le_bytes(), body].into_iter().for_each(|part| hasher.update(part));
    hasher.finalize().to_le_bytes()
}

fn wrap_as(format: u32, name: &str, body: &[u8]) -> Bytes {
    [MARK, &format.to_le_bytes(), &checksum(name, format, body), body].concat().into()
}

pub fn wrap(name: &str, body: &[u8]) -> Bytes {
    wrap_as(FORMAT, name, body)
}

pub fn unwrap(name: &str, object: Bytes) -> Result<Bytes, StoreError> {
    let ([mark, format, sum, ..], _) = object.as_chunks::<4>() else {
        return Err(StoreError::damaged(name, "it is cut short"));
    };
    let format = u32::from_le_bytes(*format);
    if mark != MARK || *sum != checksum(name, format, &object[HEADER_BYTES..]) {
        Err(StoreError::damaged(name, "its checksum is wrong"))
    } else if format > FORMAT {
        Err(StoreError::NewerFormat { name: name.into(), found: format, known: FORMAT })
    } else {
        Ok(object.slice(HEADER_BYTES..))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_cut_flip_or_move_is_noticed() {
        let object = wrap("a", b"some state");
        assert_eq!(unwrap("a", object.clone()).unwrap(), &b"some state"[..]);
        let damaged = |name, object| matches!(unwrap(name, object), Err(StoreError::Damaged { .. }));
        assert!(damaged("b", object.clone()));
        for at in 0..object.len() {
            let mut flipped = object.to_vec();
            flipped[at] ^= 4;
            assert!(damaged("a", object.slice(..at)) && damaged("a", flipped.into()), "byte {at}");
        }
    }

    #[test]
    fn a_newer_format_is_refused() {
        assert!(matches!(unwrap("a", wrap_as(FORMAT + 1, "a", b"")), Err(StoreError::NewerFormat { .. })));
    }
}
