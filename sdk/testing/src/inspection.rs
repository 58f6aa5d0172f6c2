//! What a test can see of a world, and ask of it as an operator or a backend would.

use super::World;
use pvw_coordinator::{Answer, Call, CallError};
use pvw_game::host::{Addressee, addressee};
use pvw_game::{BlobId, Component, EntityId, Game, Message, Pose, Recipient, Result, Row, Thing};
use pvw_proto::v1;
use pvw_sim_node::HeldEntity;
use pvw_world::{CellId, Suspect};
use serde::de::DeserializeOwned;

/// One entity as the server has it, with components of every audience.
#[derive(Clone, Copy, Debug)]
pub struct Inspected<'a>(CellId, HeldEntity<'a>, &'a str);

impl<'a> Inspected<'a> {
    /// Its id.
    pub fn id(&self) -> EntityId {
        self.1.body.id
    }

    /// `player` for an avatar, or what it was spawned as, or a thing's kind.
    pub fn kind(&self) -> &'a str {
        &self.1.body.kind
    }

    /// Its player's name, a thing's name, or empty.
    pub fn name(&self) -> &'a str {
        self.1.body.name()
    }

    /// The space that it is in. Empty if that has been deleted while its player was away.
    pub fn space(&self) -> &'a str {
        self.2
    }

    /// Exactly where it is.
    pub fn pose(&self) -> Pose {
        self.1.body.pose
    }

    /// One of its components.
    pub fn get<C: Component>(&self) -> Option<C> {
        self.1.body.get()
    }

    /// Whether one machine has both.
    pub fn is_with(&self, other: &Self) -> bool {
        self.0 == other.0
    }

    pub(super) fn is_put_away(&self) -> bool {
        self.0.is_home() && self.1.is_offline
    }
}

fn path_of(to: impl Into<Recipient>) -> Result<String> {
    match addressee(to)? {
        Addressee::Path(path) => Ok(path),
        Addressee::Id(_) => Err("from outside, a player or a thing is named, and has no id".into()),
    }
}

fn json_of(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| error.to_string().into())
}

impl<G: Game> World<G> {
    /// Every entity, things and absent players among them, in order of id. For a moment after a crash, some are missing.
    pub fn entities(&self) -> impl Iterator<Item = Inspected<'_>> {
        let spaces = &self.cluster.topology().spaces;
        self.cluster
            .entities()
            .into_iter()
            .filter(|(_, held)| !held.is_despawned)
            .map(|(cell, held)| Inspected(cell, held, spaces.name_of(held.body.space)))
    }

    /// One entity, player or thing.
    pub fn entity(&self, which: impl Into<Recipient>) -> Option<Inspected<'_>> {
        let which = addressee(which).ok()?;
        self.entities().find(|entity| match &which {
            Addressee::Id(id) => entity.id() == *id,
            Addressee::Path(path) => path.split_once('/') == Some((entity.kind(), entity.name())),
        })
    }

    /// One component of one of them.
    pub fn get<C: Component>(&self, which: impl Into<Recipient>) -> Option<C> {
        self.entity(which)?.get()
    }

    /// All rows of one table of a thing, in order of key. A thing that does not exist has none.
    pub fn rows<R: Row>(&mut self, thing: Thing) -> Vec<R> {
        let (thing, mut all) = (path_of(thing).expect("a thing can have that name"), Vec::new());
        let mut next = Some(Default::default());
        while let Some(from) = next {
            let request =
                v1::ListRowsRequest { thing: thing.clone(), table: R::NAME.into(), from, ..Default::default() };
            let page = match self.ask(Call::Rows(CellId::home_of_path(&thing), request)) {
                Ok(Answer::Rows(page)) => page,
                Err(reason) if reason.to_string().starts_with("there is no thing") => break,
                other => self.cluster.check(Err(format!("the rows of {thing} cannot be read: {other:?}"))),
            };
            let read = |row: v1::ListedRow| {
                serde_json::from_str(row.json()).map_err(|error| format!("a row of {thing} cannot be read: {error}"))
            };
            all.extend(page.rows.into_iter().map(|row| self.cluster.check::<R>(read(row))));
            next = page.next;
        }
        all
    }

    pub(super) fn ask(&mut self, call: Call) -> Result<Answer> {
        let (id, mut outcome) = (self.cluster.start_call(call), None);
        self.run_until("the coordinator answered", |world| {
            outcome = world.cluster.answer(id);
            outcome.is_some()
        });
        let explain = |(CallError::Refused(reason)
                       | CallError::Unavailable(reason)
                       | CallError::Unfinished(reason))| reason.into();
        outcome.expect("it was waited for").map_err(explain)
    }

    /// Sends a message as a backend would, and runs until it is stored. False if the key had been used.
    pub fn deliver<M: Message>(&mut self, to: impl Into<Recipient>, key: &str, message: &M) -> Result<bool> {
        let request = v1::SendMessageRequest {
            to: path_of(to)?,
            message: M::NAME.into(),
            json: json_of(message)?,
            key: key.into(),
            create: true,
        };
        Ok(matches!(self.ask(Call::SendMessage(request))?, Answer::SendMessage(response) if !response.repeated))
    }

    /// Runs one of the game's commands as an operator would, and gives its result.
    pub fn command<T: DeserializeOwned, M: Message>(&mut self, to: impl Into<Recipient>, command: &M) -> Result<T> {
        let request = v1::RunCommandRequest {
            to: path_of(to)?,
            command: M::NAME.into(),
            json: json_of(command)?,
            key: String::new(),
            create: true,
        };
        let Answer::RunCommand(response) = self.ask(Call::RunCommand(request))? else {
            return Err("there is no result".into());
        };
        serde_json::from_str(&response.json).map_err(|error| format!("the result is {}: {error}", response.json).into())
    }

    /// Stores a blob as an operator would.
    pub fn put_blob(&mut self, content: &[u8]) -> Result<BlobId> {
        let id = BlobId::of(content);
        self.ask(Call::PutBlob((id.0, content.to_vec().into()))).map(|_| id)
    }

    /// One of the game's counters or gauges, after running for as long as it takes to be reported.
    pub fn metric(&mut self, name: &str) -> Option<f64> {
        self.run_for(pvw_role::REPORT_EVERY * 2);
        let Answer::Metrics(response) = self.ask(Call::Metrics).ok()? else { return None };
        response.metrics.into_iter().find(|metric| metric.name == name).map(|metric| metric.value)
    }

    /// One line for each handler that is in quarantine.
    pub fn quarantine(&self) -> Vec<String> {
        self.cluster.topology().quarantine.iter().map(Suspect::to_string).collect()
    }

    /// Lets them all run again.
    pub fn release(&mut self) {
        self.ask(Call::Release(v1::ReleaseRequest { number: None })).expect("all can be released");
    }

    /// What `pvw schema` prints.
    pub fn schema(&self) -> Result<String> {
        Ok(self.cluster.logic.schema().map(|schema| format!("{schema:#}"))?)
    }
}
