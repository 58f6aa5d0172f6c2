//! Packets on a stream: lengths, compression and text.

use basalt_types::{Decode, Encode, EncodedSize, VarInt};
use flate2::write::ZlibEncoder;
use flate2::{Compression, Decompress, FlushDecompress, Status};
use std::io::Write;

/// A packet of this size or more is compressed.
pub const THRESHOLD: usize = 256;
/// Well within what NBT can hold, and within what a client shows.
const TEXT_CHARS_MAX: usize = 2000;
const NBT_STRING: u8 = 8;

/// Writes one of basalt's packets, on a connection with compression.
#[macro_export]
macro_rules! send {
    ($out:expr, $name:ident $($fields:tt)?) => {
        $crate::framing::write($name::PACKET_ID, &$name $($fields)?, $out)
    };
}

/// It can fail only for a string of over 32,767 bytes, and none is so long.
pub fn put(value: &impl Encode, out: &mut Vec<u8>) {
    let _ = value.encode(out);
}

pub fn put_number(number: usize, out: &mut Vec<u8>) {
    put(&VarInt(number as i32), out);
}

/// As NBT, which no client reads as markup. Basalt would write UTF-8, where Java reads a form of its own.
pub fn put_text(text: &str, out: &mut Vec<u8>) {
    // A section sign would start a colour code.
    let plain: String = text.chars().take(TEXT_CHARS_MAX).map(|it| if it == '§' { '?' } else { it }).collect();
    let bytes = cesu8::to_java_cesu8(&plain);
    out.push(NBT_STRING);
    out.extend((bytes.len() as u16).to_be_bytes());
    out.extend_from_slice(&bytes);
}

/// Before compression is switched on.
pub fn write_plain(id: i32, packet: &(impl Encode + EncodedSize), out: &mut Vec<u8>) {
    put_number(packet.encoded_size() + 1, out);
    out.push(id as u8);
    put(packet, out);
}

/// Every id of this version fits in a byte.
#[inline]
pub fn write(id: i32, packet: &(impl Encode + EncodedSize), out: &mut Vec<u8>) {
    let size = packet.encoded_size() + 1;
    if size >= THRESHOLD {
        return write_with(id, out, |body| put(packet, body));
    }
    put_number(size + 1, out);
    out.extend([0, id as u8]);
    put(packet, out);
}

pub fn write_with(id: i32, out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>)) {
    let (mut body, mut framed) = (vec![id as u8], Vec::new());
    fill(&mut body);
    if body.len() < THRESHOLD {
        framed = [&[0], &body[..]].concat();
    } else {
        put_number(body.len(), &mut framed);
        let mut encoder = ZlibEncoder::new(&mut framed, Compression::fast());
        // Writing to memory does not fail.
        let _ = encoder.write_all(&body).and_then(|()| encoder.try_finish());
    }
    put_number(framed.len(), out);
    out.extend_from_slice(&framed);
}

pub fn take<T: Decode>(from: &mut &[u8]) -> Result<T, String> {
    T::decode(from).map_err(|error| format!("a packet is malformed: {error}"))
}

pub fn take_number(from: &mut &[u8]) -> Result<i32, String> {
    take(from).map(|VarInt(number)| number)
}

/// The next whole packet's bytes, if they have all come.
#[inline]
pub fn split<'a>(stream: &mut &'a [u8], bytes_max: usize) -> Result<Option<&'a [u8]>, String> {
    let (mut length, mut rest) = (0, *stream);
    for shift in [0, 7, 14] {
        let Some(&byte) = rest.split_off_first() else { return Ok(None) };
        length |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 && length <= bytes_max {
            return Ok(rest.split_off(..length).inspect(|_| *stream = rest));
        } else if byte < 0x80 {
            break;
        }
    }
    Err(format!("a packet has at most {bytes_max} bytes"))
}

/// A packet's id and fields, on a connection with compression.
#[inline]
pub fn inflate<'a>(mut packet: &'a [u8], bytes_max: usize, room: &'a mut Vec<u8>) -> Result<&'a [u8], String> {
    if let [0, plain @ ..] = packet {
        return Ok(plain);
    }
    let size = usize::try_from(take_number(&mut packet)?).ok().filter(|&size| size <= bytes_max);
    room.resize(size.ok_or_else(|| format!("a packet inflates to at most {bytes_max} bytes"))?, 0);
    let mut inflater = Decompress::new(true);
    match inflater.decompress(packet, room, FlushDecompress::Finish) {
        Ok(Status::StreamEnd) if inflater.total_out() == room.len() as u64 => Ok(room),
        _ => Err("a packet does not inflate to the size that it states".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packet_comes_back_whole_and_only_within_its_limits() {
        for size in [0, 254, 255, 5000] {
            let (mut stream, body) = (Vec::new(), [&[7], &vec![1; size][..]].concat());
            write_with(7, &mut stream, |out| out.extend(&body[1..]));
            assert_eq!(split(&mut &stream[..stream.len() - 1], 9000), Ok(None));
            let packet = split(&mut &stream[..], 9000).unwrap().unwrap();
            assert_eq!(inflate(packet, 9000, &mut Vec::new()), Ok(&body[..]));
            assert_eq!(inflate(packet, 1000, &mut Vec::new()).is_err(), size > 1000);
        }
        assert!(split(&mut &[0xff, 0x7f][..], 9000).is_err() && split(&mut &[0x80; 4][..], 9000).is_err());
    }

    #[test]
    fn text_is_in_javas_encoding_and_has_no_colour_codes() {
        let mut out = Vec::new();
        put_text("§\0😀", &mut out);
        assert_eq!(out, [8, 0, 9, b'?', 0xc0, 0x80, 0xed, 0xa0, 0xbd, 0xed, 0xb8, 0x80]);
    }
}
