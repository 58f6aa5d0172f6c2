//! How much may wait with one entity or chunk. No sender and no kind of message crowds out another's.

use prost::Message;
use pvw_proto::v1;
use pvw_proto::v1::letter::Content;

/// Of one kind of message from one sender.
const OWN_MAX: usize = 256;
/// Once all senders have this many of a kind waiting, each gets only a small share, until the last limit.
const KIND_CROWDED: usize = 512;
const OWN_WHEN_CROWDED: usize = 16;
const KIND_MAX: usize = 2048;
/// A letter counts once more for each so many bytes.
const BYTES_PER_COUNT: usize = 8 << 10;

pub(super) const MAIL_FULL: &str = "its mail is full";

/// `None` for what is never turned away: what comes back to an entity is bounded by what it sent.
fn limited(letter: &v1::Letter) -> Option<&v1::Parcel> {
    match letter.content.as_ref()? {
        Content::Message(parcel) => Some(parcel),
        Content::Deal(v1::Deal { parcel, .. }) | Content::Order(v1::Order { parcel, .. }) => parcel.as_ref(),
        _ => None,
    }
}

pub(super) fn has_room(mail: &[v1::Letter], from: u64, message: &str) -> bool {
    let (mut own, mut all) = (0, 0);
    for (letter, parcel) in mail.iter().filter_map(|it| Some((it, limited(it).filter(|it| it.name == message)?))) {
        let count = 1 + parcel.encoded_len() / BYTES_PER_COUNT;
        all += count;
        own += if letter.from == from { count } else { 0 };
    }
    all < KIND_MAX && own < if all < KIND_CROWDED { OWN_MAX } else { OWN_WHEN_CROWDED }
}

pub(super) fn fits(mail: &[v1::Letter], letter: &v1::Letter) -> bool {
    limited(letter).is_none_or(|parcel| has_room(mail, letter.from, &parcel.name))
}

/// Once a chunk has this many letters, each sender gets only a small share of each kind, until the second limit.
const CHUNK_CROWDED: usize = 1024;
const CHUNK_MAX: usize = 4096;

pub(super) fn has_room_with_chunk(mail: &[v1::BlockLetter], letter: &v1::BlockLetter) -> bool {
    let name = letter.parcel.as_ref().map(|parcel| &parcel.name);
    let is_alike =
        |other: &&v1::BlockLetter| other.from == letter.from && other.parcel.as_ref().map(|it| &it.name) == name;
    mail.len() < CHUNK_CROWDED || (mail.len() < CHUNK_MAX && mail.iter().filter(is_alike).count() < OWN_WHEN_CROWDED)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of a thousand are taken.
    fn flood(mail: &mut Vec<v1::Letter>, from: u64, name: &str) -> usize {
        let content = Some(Content::Message(v1::Parcel { name: name.into(), ..Default::default() }));
        let (letter, before) = (v1::Letter { from, content, ..Default::default() }, mail.len());
        while mail.len() < before + 1000 && fits(mail, &letter) {
            mail.push(letter.clone());
        }
        mail.len() - before
    }

    #[test]
    fn no_sender_and_no_kind_crowds_out_another() {
        let mail = &mut Vec::new();
        assert_eq!([1, 2, 3, 4].map(|from| flood(mail, from, "whisper")), [256, 256, 16, 16]);
        (5..200).for_each(|from| _ = flood(mail, from, "whisper"));
        assert_eq!((mail.len(), flood(mail, 1, "gold")), (KIND_MAX, 256));
    }
}
