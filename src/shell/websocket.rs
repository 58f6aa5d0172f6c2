//! Carries a client's byte stream in binary WebSocket messages, on a socket that the proxy sweeps.

use super::clients::SEND_FLAGS;
use bytes::{Buf, Bytes};
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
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

/// Reads no more than its allowance, and makes no call that it knows would find nothing.
struct Wire<'a> {
    stream: &'a TcpStream,
    allowance: usize,
}

impl Read for Wire<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.allowance == 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        let bytes = self.stream.read(buffer)?;
        self.allowance = if bytes < buffer.len() { 0 } else { self.allowance.saturating_sub(bytes) };
        Ok(bytes)
    }
}

impl Write for Wire<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::net::send(self.stream, bytes, SEND_FLAGS)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn must_wait(error: &Error) -> bool {
    matches!(error, Error::Io(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted))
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
    pub fn read(&mut self, stream: &TcpStream, buffer: &mut [u8]) -> Option<usize> {
        let (mut wire, mut filled) = (Wire { stream, allowance: buffer.len() }, 0);
        while !self.is_over {
            let bytes = self.unread.len().min(buffer.len() - filled);
            self.unread.copy_to_slice(&mut buffer[filled..][..bytes]);
            filled += bytes;
            if self.unread.has_remaining() {
                break;
            }
            // While it is held, the library cannot use its buffer again.
            self.unread = Bytes::new();
            match self.context.read(&mut wire) {
                Ok(Message::Binary(bytes)) => self.unread = bytes,
                Ok(Message::Ping(_) | Message::Pong(_) | Message::Frame(_)) => {}
                Ok(Message::Close(_)) => self.close(stream, CloseCode::Normal, ""),
                Ok(Message::Text(_)) => self.close(stream, CloseCode::Unsupported, "pvw takes binary messages only"),
                Err(error) if must_wait(&error) => break,
                Err(Error::Capacity(_)) => {
                    self.close(stream, CloseCode::Size, &format!("a message has at most {MESSAGE_BYTES_MAX} bytes"));
                }
                Err(_) => self.close(stream, CloseCode::Protocol, "a WebSocket frame is malformed"),
            }
        }
        (filled > 0 || !self.is_over).then_some(filled)
    }

    /// As [`pvw_proxy::Sockets::write`]. A piece that the socket took in part counts as written, and is finished first
    /// in the next call.
    pub fn write(&mut self, stream: &TcpStream, own: &[u8], shared: &[u8]) -> Option<usize> {
        let (mut wire, mut rest, mut written) = (Wire { stream, allowance: 0 }, Buf::chain(own, shared), 0);
        let mut outcome = self.context.flush(&mut wire);
        while outcome.is_ok() && rest.has_remaining() {
            let piece = rest.copy_to_bytes(rest.remaining().min(PIECE_BYTES_MAX));
            written += piece.len();
            outcome = self.context.write(&mut wire, Message::Binary(piece));
        }
        // Once it is over, the next read says so, after any last bytes of the client's.
        (self.is_over || outcome.err().is_none_or(|error| must_wait(&error))).then_some(written)
    }

    /// As [`pvw_proxy::Sockets::flush`].
    pub fn flush(&mut self, stream: &TcpStream) -> bool {
        !self.context.flush(&mut Wire { stream, allowance: 0 }).is_err_and(|error| must_wait(&error))
    }

    /// Says why, if the socket has room.
    pub fn close(&mut self, stream: &TcpStream, code: CloseCode, reason: &str) {
        self.is_over = true;
        let _ =
            self.context.close(&mut Wire { stream, allowance: 0 }, Some(CloseFrame { code, reason: reason.into() }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_that_counted_as_written_has_gone_once_it_is_flushed() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let theirs = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (ours, mut web) = (listener.accept().unwrap().0, WebSocket::new(Vec::new()));
        ours.set_nonblocking(true).unwrap();
        let mut written = 0;
        while web.flush(&ours) {
            written += web.write(&ours, &[7; 1000], &[]).unwrap();
            assert!(written < 1 << 30, "a full socket counts as flushed");
        }
        let reader = std::thread::spawn(|| {
            let mut client = tungstenite::WebSocket::from_raw_socket(theirs, Role::Client, None);
            std::iter::from_fn(|| client.read().ok()).map(|message| message.len()).sum::<usize>()
        });
        while !web.flush(&ours) {
            std::thread::yield_now();
        }
        drop(ours);
        assert_eq!(reader.join().unwrap(), written);
    }
}
