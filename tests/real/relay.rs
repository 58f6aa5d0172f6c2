//! Stands between clients and a proxy, as a load balancer or a slow link does.

use super::*;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

/// So that a slow link pushes back on the proxy, and the kernel does not take megabytes on its behalf.
const RECEIVE_BUFFER_BYTES: usize = 16 << 10;

pub struct Relay {
    pub address: String,
    target: Arc<Mutex<String>>,
    /// All that clients have sent.
    uploaded: Arc<Mutex<Vec<u8>>>,
}

impl Relay {
    pub fn to(target: &str) -> Self {
        Self::limited(target, u32::MAX)
    }

    /// Carries so many bytes a second toward each client.
    pub fn limited(target: &str, bytes_per_s: u32) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (target, uploaded) = (Arc::new(Mutex::new(target.to_owned())), Arc::<Mutex<Vec<u8>>>::default());
        let relay = Self {
            address: listener.local_addr().unwrap().to_string(),
            target: target.clone(),
            uploaded: uploaded.clone(),
        };
        std::thread::spawn(move || {
            for client in listener.incoming().map_while(Result::ok) {
                let Some(proxy) = dial(&target.lock().unwrap()) else { continue };
                let (up, uploaded) = ([&client, &proxy].map(|it| it.try_clone().unwrap()), uploaded.clone());
                std::thread::spawn(move || carry(up, |bytes| uploaded.lock().unwrap().extend(bytes)));
                let pace =
                    move |bytes: &[u8]| std::thread::sleep(Duration::from_secs(bytes.len() as u64) / bytes_per_s);
                std::thread::spawn(move || carry([proxy, client], pace));
            }
        });
        relay
    }

    /// For connections from now on.
    pub fn switch_to(&self, target: &str) {
        *self.target.lock().unwrap() = target.into();
    }

    pub fn has_carried(&self, text: &str) -> bool {
        self.uploaded.lock().unwrap().windows(text.len()).any(|bytes| bytes == text.as_bytes())
    }
}

fn dial(address: &str) -> Option<TcpStream> {
    let (address, socket) = (address.parse::<SocketAddr>().ok()?, tokio::net::TcpSocket::new_v4().ok()?);
    socket.set_recv_buffer_size(RECEIVE_BUFFER_BYTES as u32).ok()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().ok()?;
    let stream = runtime.block_on(async { socket.connect(address).await?.into_std() }).ok()?;
    stream.set_nonblocking(false).ok().map(|()| stream)
}

fn carry([mut from, mut to]: [TcpStream; 2], mut note: impl FnMut(&[u8])) {
    let mut buffer = [0; 4096];
    let _ = to.set_nodelay(true);
    while let Ok(bytes @ 1..) = from.read(&mut buffer) {
        note(&buffer[..bytes]);
        if to.write_all(&buffer[..bytes]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Write);
}
