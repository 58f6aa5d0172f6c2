//! Tells clients which proxies there are, and asks some to move when this one is draining or has more than its share.

use crate::clients::Clients;
use pvw_feed::frame::ToClient;
use pvw_role::Uplink;
use pvw_world::{Role, Time};

/// Clients that are sent away in one tick: from a draining proxy, and from one that is only busier than the others.
const DRAINED_PER_TICK: usize = 50;
const SHED_PER_TICK: usize = 2;

#[derive(Debug, Default)]
pub(crate) struct Shedding {
    /// The public addresses of the proxies that take clients, as clients were last told them.
    pub addresses: String,
    has_others: bool,
    version: u64,
}

impl Shedding {
    fn follow(&mut self, uplink: &Uplink, clients: &mut Clients) {
        let open = || uplink.topology.members_in(Role::Proxy).filter(|(_, proxy)| !proxy.draining);
        self.has_others = open().any(|(name, _)| *name != uplink.name);
        let public = open().map(|(_, proxy)| proxy.public.as_str()).filter(|address| !address.is_empty());
        let addresses = public.collect::<Vec<_>>().join(",");
        if self.addresses != addresses {
            clients.iter_mut().for_each(|client| client.tell(ToClient::Proxies(&addresses)));
            self.addresses = addresses;
        }
    }

    /// A busy proxy sheds only above `shed_above` clients, and a tenth more than the mean.
    pub fn tick(&mut self, now: Time, uplink: &Uplink, shed_above: u32, clients: &mut Clients) {
        if std::mem::replace(&mut self.version, uplink.topology.version) != uplink.topology.version {
            self.follow(uplink, clients);
        }
        let is_draining = uplink.member.draining;
        let fair = ((uplink.mean_clients as usize).saturating_mul(11) / 10).max(shed_above as usize);
        if is_draining {
            let has_nothing_to_keep = |client: &&mut crate::client::Client| !self.has_others || client.is_queued();
            clients.iter_mut().filter(has_nothing_to_keep).for_each(|client| client.let_go(now));
        } else if clients.len() <= fair || !self.has_others {
            return;
        }
        let staying: Vec<_> = clients
            .iter_mut()
            .filter(|client| {
                client.is_settled() && !client.is_on_its_way(now) && (is_draining || client.interpreted.is_none())
            })
            .collect();
        let count = if is_draining {
            DRAINED_PER_TICK.max(staying.len() / 40)
        } else {
            SHED_PER_TICK.min(staying.len().saturating_sub(fair))
        };
        staying.into_iter().take(count).for_each(|client| client.send_away(now));
    }
}
