//! The other clusters that this one trusts: signing travellers' papers for them, and checking theirs.

use bytes::Bytes;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use hex::FromHex;
use prost::Message;
use pvw_feed::frame::LUGGAGE_BYTES_MAX;
use pvw_proto::v1;
use pvw_world::{Time, check_space_name};
use std::collections::BTreeMap;
use std::time::Duration;

/// With room for the two clusters' clocks to differ.
const PAPERS_LAST: Duration = Duration::from_secs(120);
/// So that a signature on anything else never passes for papers.
const CONTEXT: &[u8] = b"pvw papers 1";
/// A cluster counts as reachable for this long after its federation link was last heard.
const WORD_LASTS: Duration = Duration::from_secs(2);
const PEERS_MAX: usize = 64;

#[derive(Clone, Debug)]
struct Peer {
    address: String,
    key: VerifyingKey,
}

#[derive(Clone, Debug)]
pub struct Federation {
    name: String,
    key: SigningKey,
    peers: BTreeMap<String, Peer>,
}

fn parse_peer(entry: &str) -> Result<(String, Peer), String> {
    let &[name, address, key] = &entry.split('=').map(str::trim).collect::<Vec<_>>()[..] else {
        return Err(format!("{entry:?} is not NAME=HOST:PORT=KEY"));
    };
    if check_space_name(name).is_err() || name.contains('@') {
        return Err(format!("the name {name:?} needs 1 to 64 bytes of letters, digits and - _ . :"));
    } else if address.rsplit_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_err()) {
        return Err(format!("the address of {name:?} is not HOST:PORT"));
    }
    let key = <[u8; 32]>::from_hex(key).ok().and_then(|bytes| VerifyingKey::from_bytes(&bytes).ok());
    let key = key.ok_or_else(|| format!("the key of {name:?} is not the 64 hex digits that `pvw key` prints there"))?;
    Ok((name.into(), Peer { address: address.into(), key }))
}

impl Federation {
    /// `peers` is the setting `federation.peers`.
    pub fn new(name: &str, secret: &[u8; 32], peers: &str) -> Result<Self, String> {
        let mut all = BTreeMap::new();
        for entry in peers.split([',', '\n']).map(str::trim).filter(|entry| !entry.is_empty()) {
            let (other, peer) = parse_peer(entry)?;
            if other == name {
                return Err(format!("{name:?} is this cluster's own cluster.name; the two need different ones"));
            } else if all.insert(other.clone(), peer).is_some() {
                return Err(format!("{other:?} is listed twice"));
            } else if all.len() > PEERS_MAX {
                return Err(format!("at most {PEERS_MAX} can be listed"));
            }
        }
        Ok(Self { name: name.into(), key: SigningKey::from_bytes(secret), peers: all })
    }

    /// As other clusters list it.
    pub fn public_key(secret: &[u8; 32]) -> String {
        hex::encode(SigningKey::from_bytes(secret).verifying_key())
    }

    /// Each one's name and address.
    pub fn peers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.peers.iter().map(|(name, peer)| (name.as_str(), peer.address.as_str()))
    }

    /// For a connection that only asks whether the other is there, and for its summary.
    pub fn link_papers(&self, date: Duration, to: &str) -> Vec<u8> {
        self.seal(date, v1::Papers { to: to.into(), ..Default::default() })
    }

    pub(crate) fn address_of(&self, peer: &str) -> Option<&str> {
        self.peers.get(peer).map(|peer| peer.address.as_str())
    }

    /// The signature, and then what it signs.
    pub(crate) fn seal(&self, date: Duration, papers: v1::Papers) -> Vec<u8> {
        let expires = (date + PAPERS_LAST).as_secs();
        let body = v1::Papers { from: self.name.clone(), expires, ..papers }.encode_to_vec();
        [&self.key.sign(&[CONTEXT, &body].concat()).to_bytes()[..], &body].concat()
    }

    /// Expired papers still do for resuming, which lets nobody in anew.
    pub(crate) fn open(&self, date: Duration, sealed: &[u8], is_resuming: bool) -> Result<v1::Papers, &'static str> {
        let read =
            sealed.split_first_chunk().and_then(|(mark, body)| Some((mark, body, v1::Papers::decode(body).ok()?)));
        let (signature, body, papers) = read.ok_or("those papers cannot be read")?;
        let peer = self.peers.get(&papers.from).ok_or("those papers are from a cluster that this one does not list")?;
        if peer.key.verify_strict(&[CONTEXT, body].concat(), &Signature::from_bytes(signature)).is_err() {
            Err("those papers are not signed by the cluster that they name")
        } else if papers.to != self.name {
            Err("those papers are for another cluster")
        } else if papers.luggage.len().max(papers.gate.len() + papers.refusal().len()) > LUGGAGE_BYTES_MAX {
            Err("those papers are too large")
        } else if papers.expires < date.as_secs() && (!is_resuming || papers.player.is_empty()) {
            Err("those papers have expired; join your own world again for new ones")
        } else {
            Ok(papers)
        }
    }

    /// Only papers can show that one has such a name.
    pub(crate) fn is_visitors(&self, name: &str) -> bool {
        name.rsplit_once('@').is_some_and(|(_, cluster)| self.peers.contains_key(cluster))
    }
}

/// What the federation links to other clusters have last brought.
#[derive(Debug, Default)]
pub(crate) struct PeerSummaries(BTreeMap<String, (Time, Bytes)>);

impl PeerSummaries {
    pub fn note(&mut self, now: Time, peer: &str, summary: Bytes) {
        self.0.insert(peer.into(), (now, summary));
    }

    pub fn reachable(&self, now: Time) -> Vec<String> {
        self.0.iter().filter(|(_, (heard, _))| now - *heard < WORD_LASTS).map(|(name, _)| name.clone()).collect()
    }

    pub fn summary(&self, peer: &str) -> Option<&Bytes> {
        self.0.get(peer).map(|(_, summary)| summary).filter(|summary| !summary.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_can_read_from_papers_whom_they_bring_home() {
        let west = Federation::new("west", &[2; 32], "").unwrap();
        let seal = |homeward| {
            let (to, player, luggage) = ("east".into(), "ann".into(), vec![0x20; 300].into());
            west.seal(Duration::ZERO, v1::Papers { to, player, homeward, luggage, crossing: 2, ..Default::default() })
        };
        let [home, away] = [true, false].map(seal);
        let read = [&home[..], &away, &home[..100], &[]].map(pvw_feed::frame::homeward_player);
        assert_eq!(read, [Some("ann"), None, None, None]);
    }

    #[test]
    fn a_peer_can_send_no_more_luggage_than_a_game_can_pack() {
        let listing = |name, secret| format!("{name}=host:1={}", Federation::public_key(secret));
        let east = Federation::new("east", &[1; 32], &listing("west", &[2; 32])).unwrap();
        let west = Federation::new("west", &[2; 32], &listing("east", &[1; 32])).unwrap();
        let carry = |bytes| {
            let (luggage, refusal) = (vec![0; bytes].into(), Some("no room".into()));
            let papers = v1::Papers { to: "west".into(), gate: "quay".into(), luggage, refusal, ..Default::default() };
            west.open(Duration::ZERO, &east.seal(Duration::ZERO, papers), false).map(|papers| papers.luggage.len())
        };
        assert_eq!(carry(16 << 10), Ok(16 << 10));
        assert_eq!(carry((16 << 10) + 1), Err("those papers are too large"));
    }
}
