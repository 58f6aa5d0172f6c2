//! One client's stream of packets, from its handshake to its end.

use crate::Shared;
use crate::framing::{inflate, split, take_number};
use crate::login::Login;
use crate::player::Player;
use pvw_feed::frame::{ToClient, reassemble};
use pvw_proxy::{Interpreter, ViewId};
use pvw_world::Time;
use std::sync::Arc;

/// Of a client's packet, before and after it is inflated.
const PACKET_BYTES_MAX: usize = 64 << 10;
/// Of all in one read, which is once a tick.
const INFLATED_BYTES_MAX: usize = 256 << 10;

/// What a compressed packet counts as beyond its size, for the cost of starting to inflate it.
const INFLATER_BYTES: usize = 8 << 10;

enum Stage {
    Login(Login),
    Play(Box<Player>),
}

pub struct Connection {
    shared: Arc<Shared>,
    stage: Stage,
    unread: Vec<u8>,
    /// To what it has said during login, which is at most one for each stage.
    replies: Vec<u8>,
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Connection").finish_non_exhaustive()
    }
}

impl Connection {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self { shared, stage: Stage::Login(Login::default()), unread: Vec::new(), replies: Vec::new() }
    }

    fn take_packets(&mut self, now: Time, stream: &mut &[u8], messages: &mut Vec<u8>) -> Result<(), String> {
        let (mut room, mut inflated) = (Vec::new(), 0);
        while let Some(mut packet) = split(stream, PACKET_BYTES_MAX)? {
            if !matches!(&self.stage, Stage::Login(login) if !login.is_compressed()) {
                inflated += if packet.first() == Some(&0) { 0 } else { INFLATER_BYTES };
                packet = inflate(packet, PACKET_BYTES_MAX, &mut room)?;
            }
            inflated += packet.len();
            if inflated > INFLATED_BYTES_MAX {
                return Err(format!("one tick's packets inflate to at most {INFLATED_BYTES_MAX} bytes"));
            }
            let id = take_number(&mut packet)?;
            match &mut self.stage {
                Stage::Play(player) => player.act(now, id, packet, &self.shared, messages)?,
                Stage::Login(login) => {
                    if let Some(profile) = login.take(id, packet, &self.shared, &mut self.replies)? {
                        self.stage = Stage::Play(Player::new(now, profile, messages).into());
                    }
                }
            }
        }
        Ok(())
    }
}

impl Interpreter for Connection {
    fn hear(&mut self, now: Time, bytes: &[u8], messages: &mut Vec<u8>) -> Result<(), String> {
        let mut unread = std::mem::take(&mut self.unread);
        reassemble(&mut unread, bytes, |stream| self.take_packets(now, stream, messages))?;
        self.unread = unread;
        if let Stage::Play(player) = &mut self.stage {
            player.pursue(now, messages);
        }
        Ok(())
    }

    fn say(&mut self, now: Time, mut messages: &[u8], view: Option<ViewId>, out: &mut Vec<u8>) {
        out.extend(std::mem::take(&mut self.replies));
        while let Ok(Some(message)) = ToClient::read(&mut messages) {
            match (&mut self.stage, message) {
                (Stage::Play(player), message) => player.pass_on(now, message, &self.shared, out),
                (Stage::Login(login), ToClient::Goodbye(reason)) => login.refuse(reason, out),
                (Stage::Login(login), ToClient::GoElsewhere) => login.refuse(crate::player::STOPPING, out),
                _ => {}
            }
        }
        if let Stage::Play(player) = &mut self.stage {
            player.finish_tick(now, view, &self.shared, out);
        }
    }
}
