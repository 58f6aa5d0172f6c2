//! Carries a client's byte stream in binary WebSocket messages, on a socket that the proxy sweeps.

use super::wire::{self, Wire};
use bytes::{Buf, Bytes};
use tungstenite::protocol::frame::coding::CloseCode;
use tungstenite::protocol::{CloseFrame, Role, WebSocketConfig, WebSocketContext};
use tungstenite::{Error, Message};

/// Twice the protocol's longest message, so that a client can send that and its length in one.
const MESSAGE_BYTES_MAX: usize = 128 << 10;
/// A message that is begun must be finished, so this much of a slow client's backlog cannot be dropped.
const PIECE_BYTES_MAX: usize = 16 << 10;
const READ_BYTES: usize = 1 << 10;

pub struct WebSocket {
    context: WebSocketContext,
    /// The rest of a message that did not fit in the last read.
    unread: Bytes,
    is_over: bool,
}

fn must_wait(error: &Error) -> bool {
    matches!(error, Error::Io(error) if wire::must_wait(error))
}

impl WebSocket {
    /// `early` is what came with the handshake.
    pub fn new(early: Vec<u8>) -> Self {
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BYTES)
            .write_buffer_size(0)
            .max_write_buffer_size(2 * PIECE_BYTES_MAX)
            .max_message_size(Some(MESSAGE_BYTES_MAX))
            .max_frame_size(Some(MESSAGE_BYTES_MAX));
        let context = WebSocketContext::from_partially_read(early, Role::Server, Some(config));
        Self { context, unread: Bytes::new(), is_over: false }
    }

    /// As [`pvw_proxy::Sockets::read`].
    pub fn read(&mut self, wire: &mut Wire<'_>, buffer: &mut [u8]) -> Option<usize> {
        let mut filled = 0;
        while !self.is_over {
            let bytes = self.unread.len().min(buffer.len() - filled);
            self.unread.copy_to_slice(&mut buffer[filled..][..bytes]);
            filled += bytes;
            if self.unread.has_remaining() {
                break;
            }
            // While it is held, the library cannot use its buffer again.
            self.unread = Bytes::new();
            match self.context.read(wire) {
                Ok(Message::Binary(bytes)) => self.unread = bytes,
                Ok(Message::Ping(_) | Message::Pong(_) | Message::Frame(_)) => {}
                Ok(Message::Close(_)) => self.close(wire, CloseCode::Normal, ""),
                Ok(Message::Text(_)) => self.close(wire, CloseCode::Unsupported, "pvw takes binary messages only"),
                Err(error) if must_wait(&error) => break,
                Err(Error::Capacity(_)) => {
                    self.close(wire, CloseCode::Size, &format!("a message has at most {MESSAGE_BYTES_MAX} bytes"));
                }
                Err(_) => self.close(wire, CloseCode::Protocol, "a WebSocket frame is malformed"),
            }
        }
        (filled > 0 || !self.is_over).then_some(filled)
    }

    /// As [`pvw_proxy::Sockets::write`]. A piece that the socket took in part counts as written, and is finished first
    /// in the next call.
    pub fn write(&mut self, wire: &mut Wire<'_>, own: &[u8], shared: &[u8]) -> Option<usize> {
        let (mut rest, mut written) = (Buf::chain(own, shared), 0);
        let mut outcome = self.context.flush(wire);
        while outcome.is_ok() && rest.has_remaining() {
            let piece = rest.copy_to_bytes(rest.remaining().min(PIECE_BYTES_MAX));
            written += piece.len();
            outcome = self.context.write(wire, Message::Binary(piece));
        }
        // Once it is over, the next read says so, after any last bytes of the client's.
        (self.is_over || outcome.err().is_none_or(|error| must_wait(&error))).then_some(written)
    }

    /// As [`pvw_proxy::Sockets::flush`].
    pub fn flush(&mut self, wire: &mut Wire<'_>) -> bool {
        !self.context.flush(wire).is_err_and(|error| must_wait(&error))
    }

    /// Says why, if the socket has room.
    pub fn close(&mut self, wire: &mut Wire<'_>, code: CloseCode, reason: &str) {
        self.is_over = true;
        let _ = self.context.close(wire, Some(CloseFrame { code, reason: reason.into() }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::net::TcpStream;

    #[test]
    fn all_that_counted_as_written_has_gone_once_it_is_flushed() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let theirs = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (ours, mut web) = (listener.accept().unwrap().0, WebSocket::new(Vec::new()));
        ours.set_nonblocking(true).unwrap();
        let wire = || Wire::new(&ours, None, 0);
        let mut written = 0;
        while web.flush(&mut wire()) {
            written += web.write(&mut wire(), &[7; 1000], &[]).unwrap();
            assert!(written < 1 << 30, "a full socket counts as flushed");
        }
        let reader = std::thread::spawn(|| {
            let mut client = tungstenite::WebSocket::from_raw_socket(theirs, Role::Client, None);
            std::iter::from_fn(|| client.read().ok()).map(|message| message.len()).sum::<usize>()
        });
        while !web.flush(&mut wire()) {
            std::thread::yield_now();
        }
        drop(ours);
        assert_eq!(reader.join().unwrap(), written);
    }
}
