//! How much may wait with one entity or chunk. No sender and no kind of message crowds out another's.

use prost::Message;
use pvw_proto::v1;
use pvw_proto::v1::envelope::Content;

/// Of one kind of message from one sender.
const OWN_MAX: usize = 256;
/// Once all senders have this many of a kind waiting, each gets only a small share, until the last limit.
const KIND_CROWDED: usize = 512;
const OWN_WHEN_CROWDED: usize = 16;
const KIND_MAX: usize = 2048;
/// A message counts once more for each so many bytes.
const BYTES_PER_COUNT: usize = 8 << 10;

pub(crate) const MAIL_FULL: &str = "its mail is full";

/// `None` for what is never turned away: what comes back to an entity is bounded by what it sent.
fn limited(envelope: &v1::Envelope) -> Option<&v1::Payload> {
    match envelope.content.as_ref()? {
        Content::Message(payload) => Some(payload),
        Content::Deal(v1::Deal { payload, .. }) | Content::OperatorCommand(v1::OperatorCommand { payload, .. }) => {
            payload.as_ref()
        }
        _ => None,
    }
}

pub(crate) fn has_room(mail: &[v1::Envelope], from: u64, message: &str) -> bool {
    let (mut own, mut all) = (0, 0);
    for (envelope, payload) in mail.iter().filter_map(|it| Some((it, limited(it).filter(|it| it.name == message)?))) {
        let count = 1 + payload.encoded_len() / BYTES_PER_COUNT;
        all += count;
        own += if envelope.from == from { count } else { 0 };
    }
    all < KIND_MAX && own < if all < KIND_CROWDED { OWN_MAX } else { OWN_WHEN_CROWDED }
}

pub(crate) fn fits(mail: &[v1::Envelope], envelope: &v1::Envelope) -> bool {
    limited(envelope).is_none_or(|payload| has_room(mail, envelope.from, &payload.name))
}

/// Once a chunk has this many messages, each sender gets only a small share of each kind, until the second limit.
const CHUNK_CROWDED: usize = 1024;
const CHUNK_MAX: usize = 4096;

pub(crate) fn has_room_with_chunk(mail: &[v1::BlockEnvelope], envelope: &v1::BlockEnvelope) -> bool {
    let name = envelope.payload.as_ref().map(|payload| &payload.name);
    let is_alike =
        |other: &&v1::BlockEnvelope| other.from == envelope.from && other.payload.as_ref().map(|it| &it.name) == name;
    mail.len() < CHUNK_CROWDED || (mail.len() < CHUNK_MAX && mail.iter().filter(is_alike).count() < OWN_WHEN_CROWDED)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of a thousand are taken.
    fn flood(mail: &mut Vec<v1::Envelope>, from: u64, name: &str) -> usize {
        let content = Some(Content::Message(v1::Payload { name: name.into(), ..Default::default() }));
        let (envelope, before) = (v1::Envelope { from, content, ..Default::default() }, mail.len());
        while mail.len() < before + 1000 && fits(mail, &envelope) {
            mail.push(envelope.clone());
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
