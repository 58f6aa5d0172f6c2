//! The entities with no place that a home holds, found by `kind/name`, and those who watch them.

use super::Cell;
use super::entity::Entity;
use super::letters::GONE;
use super::records::write_parcel;
use super::returns::Undelivered;
use crate::env::Env;
use bytes::Bytes;
use pvw_feed::ComponentRef;
use pvw_game::Audience;
use pvw_game::host::{Begun, Body, Extras, PLAYER, SPACE, Surroundings, WORLD, split_path};
use pvw_proto::v1::letter::Content;
use pvw_proto::{Message, v1};
use pvw_world::{Address, CellId, EntityId, SpaceId, Time};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Watchers renew twice a second.
const WATCH_LASTS: Duration = Duration::from_secs(2);
/// Further watches are not answered.
const WATCHED_MAX: usize = 65_536;

#[derive(Debug, Default)]
struct Watched {
    /// Each with when it last asked.
    watchers: BTreeMap<Address, Time>,
    version: u64,
    components: Bytes,
}

#[derive(Debug, Default)]
pub(super) struct Things {
    by_path: BTreeMap<String, EntityId>,
    watched: BTreeMap<String, Watched>,
    changed: BTreeSet<String>,
    versions: u64,
    next_sweep: Time,
}

fn path_of(thing: &Entity) -> String {
    format!("{}/{}", thing.body.kind, thing.body.name())
}

impl Things {
    /// Those that are a space's own.
    pub fn of_spaces(&self) -> impl Iterator<Item = EntityId> {
        let prefix = format!("{SPACE}/");
        self.by_path.range(prefix.clone()..).take_while(move |(path, _)| path.starts_with(&prefix)).map(|(_, &id)| id)
    }

    pub fn remove(&mut self, entity: &Entity) {
        if entity.is_placeless() {
            self.by_path.remove(&path_of(entity));
            self.changed.insert(path_of(entity));
        }
    }
}

impl Cell {
    pub(super) fn note_thing(&mut self, index: usize) {
        if let Some(thing) = self.entities.at(index).filter(|entity| entity.is_placeless()) {
            self.things.by_path.insert(path_of(thing), thing.id());
            self.things.changed.insert(path_of(thing));
        }
    }

    /// A player's avatar or a thing, if there is one yet.
    pub(super) fn look_up(&self, path: &str) -> Option<EntityId> {
        match path.split_once('/')? {
            (PLAYER, name) => self.home.players.get(name).map(|player| EntityId::from_bits(player.entity)),
            _ => self.things.by_path.get(path).copied(),
        }
    }

    fn make_thing(&mut self, path: &str, env: &Env<'_>) -> pvw_game::Result<EntityId> {
        let (kind, name) = split_path(path)?;
        if kind == PLAYER {
            return Err("no player of that name has been here".into());
        }
        let space = if kind == SPACE { env.topology.spaces.open(name)? } else { SpaceId::MAIN };
        let (id, extras) =
            (self.surroundings(env, env.tick()).fresh_id()?, Extras { name: name.into(), ..Extras::default() });
        let mut thing = Entity::new(Body { id, space, kind: kind.into(), extras: extras.boxed(), ..Body::default() });
        (thing.rare().is_placeless, thing.rare().is_untouched) = (true, true);
        self.touch(id);
        self.install(thing, env);
        Ok(id)
    }

    /// So that messages which are refused, or only read, leave nothing behind.
    pub(super) fn drop_if_untouched(&mut self, id: EntityId, env: &mut Env<'_>) {
        let rare = self.entities.get(id).and_then(|entity| entity.rare.as_deref());
        if rare.is_some_and(|rare| rare.is_untouched && rare.mail.is_empty() && rare.lock.is_none()) {
            self.despawn(id, env);
        }
    }

    /// This is the home of the letter's path.
    pub(super) fn resolve(&mut self, letter: v1::Letter, env: &mut Env<'_>) {
        let is_player = letter.path.split_once('/').is_some_and(|(kind, _)| kind == PLAYER);
        self.chunks.miss.set(None);
        if letter.redirected && self.is_new_thing(&letter.path) {
            let reason = format!("there is no {}", letter.path);
            return self.send_back(letter, Undelivered::Unjudged(reason.into()), env);
        }
        match (self.look_up(&letter.path).map_or_else(|| self.make_thing(&letter.path, env), Ok), letter) {
            (Ok(id), v1::Letter { content: Some(Content::Deal(deal)), .. }) if is_player => {
                self.identify_party(deal, id.to_bits(), env)
            }
            (Ok(id), letter) if id != EntityId::default() => {
                self.letters.push_front(v1::Letter { to: id.to_bits(), ..letter })
            }
            // The home is short of ids, and the thing can be made at a later try.
            (Err(reason), letter) if self.chunks.miss.get().is_some() => {
                self.send_back(letter, Undelivered::Unjudged(reason), env)
            }
            (outcome, letter) => {
                self.send_back(letter, Undelivered::Refused(outcome.err().unwrap_or_else(|| GONE.into())), env)
            }
        }
    }

    pub(super) fn begin_world(&mut self, env: &Env<'_>) {
        let world = self.look_up(WORLD).and_then(|id| self.entities.get(id));
        let has_begun = world.is_some_and(|world| world.body.get::<Begun>().is_some());
        if let Some(parcel) =
            env.logic.nature().beginning.clone().filter(|_| self.id == CellId::home_of_path(WORLD) && !has_begun)
        {
            self.post_to(
                EntityId::default(),
                v1::Party { id: 0, path: WORLD.into() },
                Content::Message(write_parcel(parcel)),
                env,
            );
        }
    }

    /// For the root of a new space.
    pub(super) fn begin_space(&mut self, env: &Env<'_>) {
        if let Some(parcel) = env.logic.nature().space_beginning.clone() {
            let to = v1::Party { id: 0, path: format!("{SPACE}/{}", env.topology.spaces.name_of(self.space)) };
            self.post_to(EntityId::default(), to, Content::Message(write_parcel(parcel)), env);
        }
    }

    fn public_components(&self, path: &str) -> Bytes {
        let thing = self.things.by_path.get(path).and_then(|&id| self.entities.get(id));
        thing
            .map(|thing| ComponentRef::pack(thing.body.components.meant_for(Audience::Public)).into())
            .unwrap_or_default()
    }

    fn copy_of(&self, path: &str, watched: &Watched) -> Message {
        let (path, components) = (path.into(), watched.components.clone());
        Message::Thing(v1::ThingCopy { path, epoch: self.epoch.0, version: watched.version, components })
    }

    pub(super) fn watch_thing(
        &mut self,
        watcher: &Address,
        v1::WatchThing { path, epoch, version }: v1::WatchThing,
        env: &mut Env<'_>,
    ) {
        if !self.things.watched.contains_key(&path) && self.things.watched.len() < WATCHED_MAX {
            self.things.versions += 1;
            let watched = Watched {
                version: self.things.versions,
                components: self.public_components(&path),
                ..Watched::default()
            };
            self.things.watched.insert(path.clone(), watched);
        }
        self.things
            .watched
            .entry(path.clone())
            .and_modify(|watched| _ = watched.watchers.insert(watcher.clone(), env.now));
        if let Some(watched) =
            self.things.watched.get(&path).filter(|watched| (epoch, version) != (self.epoch.0, watched.version))
        {
            env.post.send(watcher, self.copy_of(&path, watched));
        }
    }

    pub(super) fn show_things(&mut self, env: &mut Env<'_>) {
        if self.things.next_sweep <= env.now {
            self.things.next_sweep = env.now + WATCH_LASTS;
            self.things.watched.retain(|_, watched| {
                watched.watchers.retain(|_, asked| env.now - *asked < WATCH_LASTS);
                !watched.watchers.is_empty()
            });
        }
        for path in std::mem::take(&mut self.things.changed) {
            let Some(mut watched) = self.things.watched.remove(&path) else { continue };
            let components = self.public_components(&path);
            if components != watched.components {
                self.things.versions += 1;
                (watched.version, watched.components) = (self.things.versions, components);
                watched.watchers.keys().for_each(|watcher| env.post.send(watcher, self.copy_of(&path, &watched)));
            }
            self.things.watched.insert(path, watched);
        }
    }
}
