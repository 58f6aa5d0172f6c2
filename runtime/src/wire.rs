//! A client's socket as a stream of plain bytes, through TLS if it has that. Nothing here waits.

use super::clients::SEND_FLAGS;
use rustls::ServerConnection;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::net::TcpStream;

/// One record. What TLS has taken must be sent, so this much of a slow client's backlog cannot be dropped.
pub const SEALED_BYTES_MAX: usize = 16 << 10;

/// Reads no more than its allowance, and makes no call that it knows would find nothing.
struct Raw<'a> {
    stream: &'a TcpStream,
    allowance: usize,
}

impl Read for Raw<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.allowance == 0 {
            return Err(ErrorKind::WouldBlock.into());
        }
        let bytes = self.stream.read(buffer)?;
        self.allowance = if bytes < buffer.len() { 0 } else { self.allowance.saturating_sub(bytes) };
        Ok(bytes)
    }
}

impl Write for Raw<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::net::send(self.stream, bytes, SEND_FLAGS)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Wire<'a> {
    raw: Raw<'a>,
    tls: Option<&'a mut ServerConnection>,
}

pub fn must_wait(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

impl<'a> Wire<'a> {
    /// It takes about `allowance` bytes from the socket at most.
    pub fn new(stream: &'a TcpStream, tls: Option<&'a mut ServerConnection>, allowance: usize) -> Self {
        Self { raw: Raw { stream, allowance }, tls }
    }

    /// As [`pvw_proxy::Sockets::read`].
    pub fn read_some(&mut self, buffer: &mut [u8]) -> Option<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.read(&mut buffer[filled..]) {
                Ok(bytes @ 1..) => filled += bytes,
                Err(error) if must_wait(&error) => break,
                _ => return (filled > 0).then_some(filled),
            }
        }
        Some(filled)
    }

    /// As [`pvw_proxy::Sockets::write`].
    pub fn write_some(&mut self, own: &[u8], shared: &[u8]) -> Option<usize> {
        let (mut parts, mut written) = ([IoSlice::new(own), IoSlice::new(shared)], 0);
        let mut rest = &mut parts[..];
        while written < own.len() + shared.len() {
            match self.write_vectored(rest) {
                Ok(bytes @ 1..) => {
                    IoSlice::advance_slices(&mut rest, bytes);
                    written += bytes;
                }
                Err(error) if must_wait(&error) => break,
                _ => return None,
            }
        }
        Some(written)
    }

    /// Tells TLS that the end is meant, if the socket has room.
    pub fn close(&mut self) {
        self.tls.iter_mut().for_each(|tls| tls.send_close_notify());
        let _ = self.flush();
    }
}

impl Read for Wire<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(tls) = &mut self.tls else { return self.raw.read(buffer) };
        loop {
            match tls.reader().read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => tls.read_tls(&mut self.raw)?,
                outcome => return outcome,
            };
            tls.process_new_packets().map_err(io::Error::other)?;
        }
    }
}

impl Write for Wire<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    /// TLS takes more only when all that it has sealed is gone.
    fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        self.flush()?;
        let Some(tls) = &mut self.tls else { return self.raw.write_vectored(parts) };
        let taken = tls.writer().write_vectored(parts)?;
        self.flush().or_else(|error| if must_wait(&error) { Ok(()) } else { Err(error) }).map(|()| taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        while let Some(tls) = self.tls.as_mut().filter(|tls| tls.wants_write()) {
            tls.write_tls(&mut self.raw)?;
        }
        Ok(())
    }
}
