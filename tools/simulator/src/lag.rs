//! A client's link that takes its time.

use std::collections::VecDeque;
use std::time::Duration;

/// Each piece has when it arrives, and its connection.
type Line = VecDeque<(Duration, u64, Vec<u8>)>;

#[derive(Debug, Default)]
pub(crate) struct Lag {
    pub each_way: Duration,
    up: Line,
    down: Line,
}

impl Lag {
    pub fn send(&mut self, now: Duration, link: u64, bytes: &[u8]) {
        self.up.extend((!bytes.is_empty()).then(|| (now + self.each_way, link, bytes.into())));
    }

    /// What has reached the proxy.
    pub fn pull(&mut self, now: Duration, link: u64, buffer: &mut [u8]) -> usize {
        let mut filled = 0;
        for (_, _, bytes) in self.up.iter_mut().filter(|(due, of, _)| *due <= now && *of == link) {
            let taken = bytes.len().min(buffer.len() - filled);
            buffer[filled..][..taken].copy_from_slice(bytes.drain(..taken).as_slice());
            filled += taken;
        }
        self.up.retain(|(_, _, bytes)| !bytes.is_empty());
        filled
    }

    /// Takes what the proxy has written, and leaves in its place what has reached the client.
    pub fn exchange(&mut self, now: Duration, arrived: &mut Vec<(u64, Vec<u8>)>) {
        self.down.extend(arrived.drain(..).map(|(link, bytes)| (now + self.each_way, link, bytes)));
        arrived.extend(
            std::iter::from_fn(|| self.down.pop_front_if(|(due, ..)| *due <= now))
                .map(|(_, link, bytes)| (link, bytes)),
        );
    }

    pub fn is_carrying(&self, link: u64) -> bool {
        self.down.iter().any(|(_, of, _)| *of == link)
    }
}
