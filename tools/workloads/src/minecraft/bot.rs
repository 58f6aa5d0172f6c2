//! The least of a Minecraft client: it logs in, walks, and counts what it is sent. It has no physics.

use crate::path::Path;
use crate::workload::CROWD_SIDE_METRES;
use anyhow::{Error, Result, bail};
use basalt_mc_protocol::packets::configuration::*;
use basalt_mc_protocol::packets::handshake::ServerboundHandshakeSetProtocol;
use basalt_mc_protocol::packets::login::*;
use basalt_mc_protocol::packets::play::{chat::*, entity::*, misc::*, player::*, world::*};
use pvw_feed::frame::reassemble;
use pvw_gateway::framing::{inflate, put, put_number, split, take, take_number};
use pvw_world::DVec3;
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

/// As the game's own client has them.
const PACKET_BYTES_MAX: usize = (1 << 21) - 1;
const INFLATED_BYTES_MAX: usize = 8 << 20;
/// In play, one that is larger is land or the like, and is passed over without inflating it.
const READ_BYTES_MAX: i32 = 1024;
const UNSENT_BYTES_MAX: usize = 1 << 20;
/// In one tick, so that a server which sends without end holds up no other bot.
const READS_MAX: usize = 16;
const WANTS_LOGIN: i32 = 2;
const ON_GROUND: u8 = 1;
/// Basalt has no type for these.
const OFFER_KNOWN_PACKS: i32 = 0x0e;
const SELECT_KNOWN_PACKS: i32 = 0x07;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Login,
    Configuration,
    Play,
}

#[derive(Default)]
pub struct Counts {
    pub bytes: u64,
    pub updates: u64,
    /// How often it was told the time, and how far that went on.
    pub times: u64,
    pub ticks: u64,
    pub corrections: u64,
    pub responses_ms: Vec<f64>,
}

pub struct Bot {
    socket: TcpStream,
    stage: Stage,
    is_compressed: bool,
    unread: Vec<u8>,
    unsent: Vec<u8>,
    path: Path,
    /// From the path's coordinates to the server's, once it has a place: the square lies around the spawn point.
    shift: Option<DVec3>,
    age: Option<i64>,
    entities: i64,
    said: Vec<(String, Instant)>,
    pub counts: Counts,
}

/// The words in a packet, whatever form its text has.
fn legible(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).chars().filter(|it| !it.is_control()).take(300).collect()
}

impl Bot {
    pub fn connect(address: &str, number: u64, path: Path) -> Result<Self> {
        let socket = TcpStream::connect(address)?;
        socket.set_nodelay(true).and(socket.set_nonblocking(true))?;
        let server_host = address.rsplit_once(':').map_or(address, |(host, _)| host).into();
        let (protocol_version, server_port) = (pvw_gateway::PROTOCOL, socket.peer_addr()?.port());
        let handshake =
            ServerboundHandshakeSetProtocol { protocol_version, server_host, server_port, next_state: WANTS_LOGIN };
        let start = ServerboundLoginLoginStart { username: format!("bot{number}"), ..Default::default() };
        let (is_compressed, unread, unsent, shift, age, entities, said, counts) = Default::default();
        let mut bot = Self {
            socket,
            stage: Stage::Login,
            is_compressed,
            unread,
            unsent,
            path,
            shift,
            age,
            entities,
            said,
            counts,
        };
        bot.send(ServerboundHandshakeSetProtocol::PACKET_ID, |out| put(&handshake, out));
        bot.send(ServerboundLoginLoginStart::PACKET_ID, |out| put(&start, out));
        Ok(bot)
    }

    pub fn is_playing(&self) -> bool {
        self.shift.is_some()
    }

    pub fn awaits_echo(&self) -> bool {
        !self.said.is_empty()
    }

    pub fn entities(&self) -> i64 {
        self.entities.max(0)
    }

    /// All are small, and a server takes those uncompressed.
    fn send(&mut self, id: i32, fill: impl FnOnce(&mut Vec<u8>)) {
        let mut body = Vec::with_capacity(32);
        body.extend(self.is_compressed.then_some(0).into_iter().chain([id as u8]));
        fill(&mut body);
        put_number(body.len(), &mut self.unsent);
        self.unsent.append(&mut body);
    }

    pub fn chat(&mut self, number: u32) {
        let line = format!("line {number} of this run");
        self.send(ServerboundPlayChatMessage::PACKET_ID, |out| {
            put(&line, out);
            // No time, salt or signature, and nothing acknowledged.
            out.extend([0; 8 + 8 + 1 + 1 + 3]);
        });
        self.said.push((line, Instant::now()));
        // A failure comes again at its next step.
        let _ = self.flush();
    }

    pub fn step(&mut self) -> Result<()> {
        if let Some(shift) = self.shift {
            let DVec3 { x, y, z } = self.path.next(Duration::ZERO) + shift;
            self.send(ServerboundPlayPosition::PACKET_ID, |out| {
                put(&ServerboundPlayPosition { x, y, z, flags: ON_GROUND }, out)
            });
        }
        self.flush()
    }

    fn flush(&mut self) -> Result<()> {
        match if self.unsent.is_empty() { Ok(0) } else { self.socket.write(&self.unsent) } {
            Ok(bytes) => drop(self.unsent.drain(..bytes)),
            Err(error) if error.kind() == ErrorKind::WouldBlock && self.unsent.len() < UNSENT_BYTES_MAX => {}
            Err(error) => bail!(error),
        }
        Ok(())
    }

    pub fn read(&mut self, buffer: &mut [u8]) -> Result<()> {
        for _ in 0..READS_MAX {
            let bytes = match self.socket.read(buffer) {
                Ok(0) => bail!("the server closed the connection"),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                outcome => outcome?,
            };
            self.counts.bytes += bytes as u64;
            let mut unread = std::mem::take(&mut self.unread);
            reassemble(&mut unread, &buffer[..bytes], |stream| self.take_packets(stream)).map_err(Error::msg)?;
            self.unread = unread;
            if bytes < buffer.len() {
                break;
            }
        }
        Ok(())
    }

    fn take_packets(&mut self, stream: &mut &[u8]) -> Result<(), String> {
        const MOVES: [u8; 3] = [
            ClientboundPlayRelEntityMove::PACKET_ID as u8,
            ClientboundPlayEntityMoveLook::PACKET_ID as u8,
            ClientboundPlaySyncEntityPosition::PACKET_ID as u8,
        ];
        let mut room = Vec::new();
        while let Some(mut packet) = split(stream, PACKET_BYTES_MAX)? {
            let is_playing = self.stage == Stage::Play;
            if is_playing
                && packet.get(usize::from(self.is_compressed)).is_some_and(|id| MOVES.contains(id))
                && (!self.is_compressed || packet[0] == 0)
            {
                self.counts.updates += 1;
                continue;
            } else if self.is_compressed && is_playing && take_number(&mut &*packet)? > READ_BYTES_MAX {
                continue;
            } else if self.is_compressed {
                packet = inflate(packet, INFLATED_BYTES_MAX, &mut room)?;
            }
            let id = take_number(&mut packet)?;
            if is_playing { self.play(id, packet)? } else { self.log_in(id, packet)? }
        }
        Ok(())
    }

    fn log_in(&mut self, id: i32, mut fields: &[u8]) -> Result<(), String> {
        match (self.stage, id) {
            (Stage::Login, ClientboundLoginDisconnect::PACKET_ID)
            | (Stage::Configuration, ClientboundConfigurationDisconnect::PACKET_ID) => return Err(legible(fields)),
            (Stage::Login, ClientboundLoginEncryptionBegin::PACKET_ID) => {
                return Err("the server is in online mode, and bots have no accounts".into());
            }
            (Stage::Login, ClientboundLoginCompress::PACKET_ID) => self.is_compressed = take_number(&mut fields)? >= 0,
            (Stage::Login, ClientboundLoginLoginPluginRequest::PACKET_ID) => {
                let answer = ServerboundLoginLoginPluginResponse { message_id: take_number(&mut fields)?, data: None };
                self.send(ServerboundLoginLoginPluginResponse::PACKET_ID, |out| put(&answer, out));
            }
            (Stage::Login, ClientboundLoginSuccess::PACKET_ID) => {
                self.send(ServerboundLoginLoginAcknowledged::PACKET_ID, |_| {});
                self.stage = Stage::Configuration;
            }
            (Stage::Configuration, OFFER_KNOWN_PACKS) => self.send(SELECT_KNOWN_PACKS, |out| out.extend(fields)),
            (Stage::Configuration, ClientboundConfigurationKeepAlive::PACKET_ID) => {
                self.send(ServerboundConfigurationKeepAlive::PACKET_ID, |out| out.extend(fields))
            }
            (Stage::Configuration, ClientboundConfigurationFinishConfiguration::PACKET_ID) => {
                self.send(ServerboundConfigurationFinishConfiguration::PACKET_ID, |_| {});
                self.stage = Stage::Play;
            }
            _ => {}
        }
        Ok(())
    }

    fn play(&mut self, id: i32, mut fields: &[u8]) -> Result<(), String> {
        match id {
            ClientboundPlayKickDisconnect::PACKET_ID => return Err(legible(fields)),
            ClientboundPlayKeepAlive::PACKET_ID => {
                self.send(ServerboundPlayKeepAlive::PACKET_ID, |out| out.extend(fields))
            }
            ClientboundPlayChunkBatchFinished::PACKET_ID => {
                self.send(ServerboundPlayChunkBatchReceived::PACKET_ID, |out| put(&64_f32, out))
            }
            ClientboundPlaySpawnEntity::PACKET_ID => self.entities += 1,
            ClientboundPlayEntityDestroy::PACKET_ID => self.entities -= i64::from(take_number(&mut fields)?),
            ClientboundPlayUpdateTime::PACKET_ID => {
                let age: i64 = take(&mut fields)?;
                let ticks = self.age.replace(age).map_or(0, |last| age.saturating_sub(last).clamp(0, 1 << 20));
                (self.counts.times, self.counts.ticks) = (self.counts.times + 1, self.counts.ticks + ticks as u64);
            }
            ClientboundPlayPosition::PACKET_ID => {
                let ClientboundPlayPosition { teleport_id, x, y, z, .. } = take(&mut fields)?;
                self.send(ServerboundPlayTeleportConfirm::PACKET_ID, |out| {
                    put(&ServerboundPlayTeleportConfirm { teleport_id }, out)
                });
                self.take_place(DVec3::new(x, y, z))?;
            }
            ClientboundPlaySystemChat::PACKET_ID
            | ClientboundPlayPlayerChat::PACKET_ID
            | ClientboundPlayProfilelessChat::PACKET_ID => {
                let echoed =
                    self.said.extract_if(.., |(line, _)| String::from_utf8_lossy(fields).contains(line.as_str()));
                self.counts.responses_ms.extend(echoed.map(|(_, at)| at.elapsed().as_secs_f64() * 1000.0));
            }
            _ => {}
        }
        Ok(())
    }

    /// From its first place it jumps to where its path begins. A server that allows no such jump puts it back.
    fn take_place(&mut self, place: DVec3) -> Result<(), String> {
        pvw_world::Pose::at(place).check().map_err(|fault| fault.to_string())?;
        if let Some(shift) = self.shift {
            self.counts.corrections += 1;
            self.path.start_from(place - shift);
        } else {
            let corner = DVec3::new(CROWD_SIDE_METRES / 2.0, pvw_sandbox::GROUND_Y, CROWD_SIDE_METRES / 2.0);
            self.shift = Some(place - corner);
        }
        Ok(())
    }
}
