//! Gathers what clients send into one message for each cell.

use pvw_feed::RoutedMovement;
use pvw_proto::{Message, v1};
use pvw_role::Uplink;
use pvw_world::{Address, CellId};
use std::collections::BTreeMap;

#[derive(Debug, Default)]
pub(crate) struct Uploads {
    by_cell: BTreeMap<CellId, (Vec<u8>, Vec<v1::Command>)>,
    joins: Vec<v1::Join>,
    observers: Vec<v1::Observer>,
    /// These two wait for the clients' next moves, since a packet of their own would wake each sim once more.
    keepalives: Vec<(CellId, v1::Command)>,
    event_acks: BTreeMap<(Address, u64), v1::EventsAck>,
}

impl Uploads {
    pub fn movement(&mut self, cell: CellId, movement: RoutedMovement) {
        movement.write(&mut self.by_cell.entry(cell).or_default().0);
    }

    /// The proxy's address is filled in on sending, here and below.
    pub fn command(&mut self, cell: CellId, command: v1::Command) {
        self.by_cell.entry(cell).or_default().1.push(command);
    }

    pub fn keepalive(&mut self, cell: CellId, command: v1::Command) {
        self.keepalives.push((cell, command));
    }

    pub fn ack_events(&mut self, sim: Address, ack: v1::EventsAck) {
        self.event_acks.insert((sim, ack.incarnation), ack);
    }

    pub fn join(&mut self, join: v1::Join) {
        self.joins.push(join);
    }

    pub fn observer(&mut self, observer: v1::Observer) {
        self.observers.push(observer);
    }

    /// `other` keeps the buffers that it has just used.
    pub fn take_from(&mut self, other: &mut Self) {
        self.joins.append(&mut other.joins);
        self.keepalives.append(&mut other.keepalives);
        self.observers.append(&mut other.observers);
        other.by_cell.retain(|_, (movements, commands)| !(movements.is_empty() && commands.is_empty()));
        for (&cell, (movements, commands)) in &mut other.by_cell {
            let own = self.by_cell.entry(cell).or_default();
            own.0.append(movements);
            own.1.append(commands);
        }
    }

    /// With what can wait.
    pub fn send_all(&mut self, uplink: &mut Uplink) {
        std::mem::take(&mut self.keepalives).into_iter().for_each(|(cell, command)| self.command(cell, command));
        for ((sim, _), ack) in std::mem::take(&mut self.event_acks) {
            uplink.post.send(&sim, Message::EventsAck(ack));
        }
        self.send(uplink);
    }

    pub fn send(&mut self, uplink: &mut Uplink) {
        let proxy = uplink.member.address.clone();
        let commands = std::mem::take(&mut self.by_cell).into_iter().map(|(cell, (movements, mut commands))| {
            commands.iter_mut().for_each(|command| command.proxy = proxy.to_string());
            (
                cell,
                Message::Commands(v1::Commands {
                    cell: cell.0,
                    movements: movements.into(),
                    commands,
                    forwarded: false,
                }),
            )
        });
        let joins = self.joins.drain(..);
        let joins = joins.map(|join| {
            (CellId::home_of_name(&join.name), Message::Join(v1::Join { proxy: proxy.to_string(), ..join }))
        });
        let mut by_home = BTreeMap::<_, Vec<_>>::new();
        for observer in std::mem::take(&mut self.observers) {
            by_home.entry(CellId::home_of_name(&observer.name)).or_default().push(observer);
        }
        let observers = by_home
            .into_iter()
            .map(|(home, observers)| (home, Message::Observers(v1::Observers { cell: home.0, observers })));
        for (cell, message) in commands.chain(joins).chain(observers) {
            if let Some(host) = uplink.topology.host_of(cell) {
                uplink.post.send(host, message);
            }
        }
    }
}
