//! A running cell. This file is its clockwork; each module below adds one of its duties.

mod agenda;
mod allowance;
mod awake;
mod blobs;
mod block_work;
mod blocks;
mod calls;
mod chunk_feeds;
mod chunks;
mod damage;
mod dead_letters;
mod deals;
mod durable;
mod entities;
mod entity;
mod handlers;
mod handoff;
mod home;
mod inquiries;
mod journeys;
mod land;
mod leases;
mod letters;
mod load;
mod loading;
mod mail;
mod mounts;
mod observers;
mod on_call;
mod outbox;
mod passports;
mod petitions;
mod portals;
mod promises;
mod publishing;
mod razing;
mod recording;
mod records;
mod relief;
mod retiring;
mod returns;
mod scouting;
mod seeking;
mod sessions;
mod shelves;
mod steering;
mod summarising;
mod surroundings;
mod survey;
mod templates;
mod things;
mod trails;
mod vacancy;
mod wishes;

pub use dead_letters::dead_parcel;
pub use durable::{Durable, land_entries};
pub use entity::Holding;
pub use records::read_parcel;

use crate::env::Env;
use durable::Key;
use entities::Entities;
use pvw_feed::{Interest, Mirror};
use pvw_game::host::HostedEngine;
use pvw_proto::{Message, v1};
use pvw_role::{GridClock, earliest};
use pvw_store::{Errands, Journal, JournalError, Reply, Request, StoreError, Ticket};
use pvw_world::{Address, Blueprint, CellId, EntityId, Epoch, Geometry, SpaceId, Tick, Time};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

/// Ids that a tenure may hand out beyond its last stored record. A recovery skips them, so none is used twice.
const SERIALS_UNSTORED_MAX: u64 = 1 << 20;
const WARMED_AT_ONCE: usize = 64;

pub(crate) struct Cell {
    pub id: CellId,
    pub epoch: Epoch,
    /// Of a home, `main`.
    space: SpaceId,
    geometry: Geometry,
    pub load: load::Load,
    /// The last tick that ran.
    tick: Tick,
    /// What its phases took, while its deferred work waits for the next turn, so that its feeds leave first.
    unfinished: Option<[Duration; 5]>,
    mint: surroundings::Mint,
    entities: Entities,
    agenda: agenda::Agenda,
    mounts: mounts::Mounts,
    drivers: BTreeMap<EntityId, steering::Driver>,
    trails: trails::Trails,
    engine: Option<Box<dyn HostedEngine>>,
    /// These seven are empty unless this is a home.
    home: home::Registers,
    things: things::Things,
    calls: calls::Calls,
    petitions: petitions::Petitions,
    blobs: blobs::Blobs,
    dead_letters: dead_letters::DeadLetters,
    observers: observers::Observers,
    charges: allowance::Charges,
    outbox: outbox::Outbox,
    inbox: BTreeMap<CellId, promises::Inflow>,
    /// Letters to be routed before this step ends.
    letters: VecDeque<v1::Letter>,
    handoffs: handoff::Handoffs,
    /// Those that have a journey, or whose space is closed.
    travellers: BTreeSet<EntityId>,
    approaches: portals::Approaches,
    wishes: wishes::Wishes,
    vacancy: vacancy::Vacancy,
    template: templates::Template,
    land: land::Land,
    chunks: chunks::Chunks,
    shelves: shelves::Shelves,
    block_work: block_work::BlockWork,
    nudges: blocks::Nudges,
    awake: awake::Awake,
    /// Commands that came before their entity, kept until the next tick.
    early: sessions::Early,
    audience: publishing::Audience,
    ghosts: Mirror,
    scouting: scouting::Scouting,
    summarising: summarising::Summarising,
    leases: leases::Leases,
    recorder: recording::Recorder,
    closing: retiring::Closing,
    /// Testaments being read, by whose they are, or this cell's own being written.
    testaments: Errands<CellId>,
    /// It no longer acts, and only stores what it has.
    stopped: bool,
    /// Its last owner did not yield, and may have shown clients more than it stored.
    pub follows_crash: bool,
    damage: damage::Damage,
}

impl Cell {
    pub fn open(id: CellId, epoch: Epoch, nonce: u64, durable: Durable, journal: Journal, env: &mut Env<'_>) -> Self {
        let territory = durable.territory(id, env.topology);
        let Durable {
            header,
            entities,
            poses,
            promises,
            home,
            chunks,
            regions,
            orders,
            calls,
            heard,
            blobs,
            dormant,
            dead_letters,
        } = durable;
        let testaments = journal.side_errands();
        let (space, spaces) = (env.topology.space_of(id).unwrap_or_default(), &env.topology.spaces);
        let Blueprint { geometry, template, .. } = spaces.get(space).map(|it| it.blueprint.clone()).unwrap_or_default();
        let is_new_space = header.epoch == 0 && id == space.root() && space != SpaceId::MAIN;
        env.clock.pass(env.now, Tick(header.tick));
        env.outlet.news = true;
        let tenures_since = epoch.0.saturating_sub(header.epoch.max(Epoch::FIRST.0));
        let next_serial = header.next_serial.saturating_add(tenures_since.saturating_mul(SERIALS_UNSTORED_MAX));
        let inflow = |(&sender, &applied): (&u64, &u64)| (CellId(sender), promises::Inflow::at(applied));
        let mut cell = Self {
            id,
            epoch,
            space,
            geometry,
            travellers: BTreeSet::new(),
            approaches: BTreeMap::new(),
            wishes: wishes::Wishes::restore(&header),
            vacancy: vacancy::Vacancy::new(env.now, space),
            template: templates::Template::new(template.and_then(|name| spaces.named(&name))),
            load: load::Load::new(env.now, env.logic.nature().range, geometry),
            tick: env.tick(),
            unfinished: None,
            mint: surroundings::Mint::new(next_serial),
            entities: Entities::default(),
            agenda: agenda::Agenda::default(),
            mounts: mounts::Mounts::default(),
            drivers: BTreeMap::new(),
            trails: trails::Trails::default(),
            engine: (env.logic.nature().has_engine && !id.is_home()).then(|| env.logic.engine(id)),
            home,
            things: things::Things::default(),
            calls: calls::Calls::new(calls),
            petitions: petitions::Petitions::new(heard),
            blobs: blobs::Blobs::new(blobs, testaments.sibling::<()>().sibling()),
            dead_letters: dead_letters::DeadLetters::restore(header.dead_letters, dead_letters),
            observers: observers::Observers::default(),
            charges: allowance::Charges::default(),
            outbox: outbox::Outbox::restore(&header, promises),
            inbox: header.applied.iter().map(inflow).collect(),
            letters: VecDeque::new(),
            handoffs: handoff::Handoffs::default(),
            early: sessions::Early::default(),
            audience: publishing::Audience::new(),
            ghosts: Mirror::of_ghosts(id, space, nonce),
            scouting: scouting::Scouting::default(),
            summarising: summarising::Summarising::default(),
            leases: leases::Leases::default(),
            land: land::Land {
                territory,
                ground: header.ground,
                index: chunks,
                regions,
                waiting: orders,
                ..Default::default()
            },
            chunks: chunks::Chunks::new(space, testaments.sibling()),
            shelves: shelves::Shelves::new(testaments.sibling::<()>().sibling::<()>().sibling()),
            block_work: block_work::BlockWork::default(),
            nudges: blocks::Nudges::new(),
            awake: awake::Awake::default(),
            testaments,
            recorder: recording::Recorder::new(journal, next_serial),
            closing: if header.closed { retiring::Closing::Recording } else { retiring::Closing::Open },
            stopped: false,
            follows_crash: false,
            damage: damage::Damage::default(),
        };
        for (entity, record) in entities {
            cell.restore(record, poses.get(&entity), env);
        }
        cell.outbox.dormant = dormant;
        cell.take_up_land(env);
        cell.follow(env);
        cell.begin_world(env);
        if is_new_space {
            cell.begin_space(env);
        }
        cell
    }

    /// Acts on a new topology.
    pub fn follow(&mut self, env: &mut Env<'_>) {
        self.mark_cut(env);
        self.inbox.retain(|&sender, _| !env.topology.is_retired(sender));
        self.outbox.follow(env.topology);
        self.take_stock(env);
        if !self.stopped {
            self.shelve_streams(env.topology);
            self.resurvey(env);
            self.note_closures(env);
            self.forget_granted_wishes(env);
        }
    }

    pub fn holdings(&self) -> impl Iterator<Item = Holding<'_>> {
        self.entities.iter().map(entity::Entity::holding)
    }

    pub fn handle_message(&mut self, topology: u64, from: &Address, message: Message, env: &mut Env<'_>) {
        if !matches!(message, Message::Receipt(_)) {
            self.vacancy.wanted = env.now;
        }
        match message {
            _ if self.stopped => {}
            Message::Promises(promises) => self.receive_promises(promises, env),
            Message::Receipt(receipt) => self.receive_receipt(receipt, env),
            Message::Subscribe(subscribe) => drop(self.audience.subscribers.subscribe(env.now, from, &subscribe)),
            Message::WatchSummary(watch) => self.watch_summary(from, watch, env),
            Message::Summary(copy) => self.receive_summary(&copy, env),
            Message::Tenancy(tenancy) => self.receive_tenancy(from, tenancy, env),
            Message::Publication(publication) => drop(self.ghosts.receive(env.now, topology, &publication)),
            Message::Herald(herald) => self.expect_arrivals(&herald, env),
            Message::Strays(strays) => self.audience.refer(env.now, strays),
            Message::Commands(commands) => self.receive_commands(commands, env),
            Message::WatchChunks(watch) => self.watch_chunks(from, watch, env),
            Message::Chunk(copy) if copy.stamp.is_some_and(|it| it.space != self.space.0) => {
                self.receive_template(&copy, env)
            }
            Message::Chunk(copy) => self.receive_copy(copy, env),
            Message::KeepAwake(near) => self.wake_land(CellId(near.from), Interest::from_message(&near.runs), env),
            Message::Seek(seek) => self.seek(seek, env),
            Message::Petition(petition) => self.receive_petition(from, petition, env),
            Message::WatchThing(watch) => self.watch_thing(from, watch, env),
            Message::WantBlob(want) => self.serve_blob(from, &want.id, env),
            Message::Join(join) => self.receive_join(join, env),
            Message::JournalDamaged(_) => self.verify_journal(),
            Message::Observers(batch) => self.judge_observers(from, batch.observers, env),
            _ => {}
        }
    }

    pub fn handle_store(
        &mut self,
        ticket: Ticket,
        result: Result<Reply, StoreError>,
        env: &mut Env<'_>,
    ) -> Result<(), JournalError> {
        if self.testaments.awaits(ticket) {
            self.handle_testament(ticket, result, env);
        } else if self.chunks.errands.awaits(ticket) {
            self.handle_chunk(ticket, result, env);
        } else if self.shelves.errands.awaits(ticket) {
            self.handle_shelf(ticket, result, env);
        } else if self.blobs.errands.awaits(ticket) {
            self.handle_blob(ticket, result, env);
        } else {
            return self.handle_record(ticket, result, env);
        }
        Ok(())
    }

    /// A home calls services, and any other cell has ground made.
    pub fn handle_reply(&mut self, number: u64, reply: Result<bytes::Bytes, String>, env: &Env<'_>) {
        if self.id.is_home() { self.take_answer(number, reply, env) } else { self.take_ground(number, reply, env) }
    }

    /// A cell that has fallen behind skips to the present tick.
    pub fn handle_timeout(&mut self, env: &mut Env<'_>) {
        if let Some(mut phases) = self.unfinished.take() {
            let began = env.meter.elapsed();
            if !self.stopped {
                self.run_deferred(phases.iter().sum(), env);
            }
            phases[4] = env.meter.elapsed().saturating_sub(began);
            self.load.ticked(self.tick, phases);
        } else if self.is_ticking() && env.tick() > self.tick {
            self.tick = env.tick();
            self.run_tick(env);
        } else if self.id.is_home() && !self.stopped && self.agenda.next_tick().is_some_and(|due| due <= env.tick()) {
            self.tick = self.tick.max(env.tick());
            self.run_agenda(env);
            self.run_deferred(Duration::ZERO, env);
        }
    }

    /// A home never ticks, nor does a cell with nothing in it and nobody watching.
    fn is_ticking(&self) -> bool {
        let is_watched =
            !(self.audience.subscribers.is_empty() && self.summarising.is_idle() && self.leases.is_empty());
        let idle = self.entities.is_empty() && !is_watched && self.ghosts.is_idle() && self.block_work.is_idle();
        !(idle || self.stopped || self.id.is_home())
    }

    fn run_tick(&mut self, env: &mut Env<'_>) {
        let began = env.meter.elapsed();
        self.run_entities(env);
        let entities = env.meter.elapsed();
        self.run_agenda(env);
        self.keep_land_awake(env);
        self.gather_block_work(env);
        self.watch_portals(env);
        self.route_letters(env);
        let messages = env.meter.elapsed();
        self.run_engine(env);
        self.carry_riders(env);
        let engine = env.meter.elapsed();
        self.confirm_steps(env);
        self.attend_travellers(env);
        self.start_handoffs(env);
        self.publish(env);
        self.extend_trails(env);
        self.release_handoffs(env);
        self.watch_neighbours(env);
        self.serve_leases(env);
        self.summarise(env);
        let marks = [began, entities, messages, engine, env.meter.elapsed()];
        let phases =
            std::array::from_fn(|at| marks.get(at + 1).map_or(Duration::ZERO, |end| end.saturating_sub(marks[at])));
        if self.has_deferred_work() { self.unfinished = Some(phases) } else { self.load.ticked(self.tick, phases) }
    }

    fn run_entities(&mut self, env: &mut Env<'_>) {
        self.admit_early_commands(env);
        self.release_scouted();
        env.meter.count(self.entities.len());
        self.run_drivers(env);
        for batch in self.entities.lively().chunks(WARMED_AT_ONCE) {
            self.warm(batch);
            for &index in batch {
                let started = self.load.survey.times(index).then(|| env.meter.elapsed());
                self.run_avatar(index, env);
                self.run_tick_handler(index, env);
                if let Some(started) = started {
                    self.load.survey.note_handlers(index, env.meter.elapsed().saturating_sub(started));
                }
            }
        }
        self.load.survey.is_due = false;
    }

    /// Brings them into the cache. So short a loop waits for many misses at once, and handlers would wait for each.
    fn warm(&self, indices: &[usize]) {
        let entities = || indices.iter().filter_map(|&index| self.entities.at(index));
        std::hint::black_box(entities().fold(0, |sum, entity| sum ^ entity.body.components.ends()));
        self.audience.publisher.warm(entities().filter_map(|entity| entity.shown));
    }

    /// Does whatever has become possible. It follows every input.
    pub fn step(&mut self, env: &mut Env<'_>) {
        if !self.stopped {
            if self.id.is_home() {
                self.attend_travellers(env);
            }
            self.route_letters(env);
            self.send_nudges(env);
            if self.scouting.has_unasked() {
                self.watch_neighbours(env);
            }
            self.hand_over_land(env);
            self.serve_chunks(env);
            if self.id.is_home() {
                self.make_calls(env);
                self.start_handoffs(env);
                self.release_handoffs(env);
                self.show_things(env);
                self.answer_petitions(env);
            }
            self.send_promises(env);
            self.note_settled(env);
            self.retire(env);
            self.announce_wishes(env);
            self.sleep_if_unused(env);
        }
        env.outlet.news |=
            self.vacancy.is_falling_asleep && self.has_stopped() && self.vacancy.next_look.take().is_some();
        self.record_if_due(env);
    }

    pub fn verify_journal(&mut self) {
        self.recorder.journal.verify();
    }

    /// Nobody takes over its memory, so it first makes sure that its journal and its loaded chunks can be read.
    pub fn stop_for_good(&mut self) {
        if !self.stopped {
            self.recorder.is_last_copy = true;
            if self.recorder.journal.has_unnamed_checkpoint() {
                self.recorder.next_record();
            }
            self.verify_journal();
            self.audit_chunks();
        }
        self.stop();
    }

    pub fn stop(&mut self) {
        // Only once, since a successor counts on no record following the last that it was told of.
        if !std::mem::replace(&mut self.stopped, true) {
            self.note_time_for_timers();
        }
        self.recorder.hurry();
    }

    /// It is stopped, and the store has all of it.
    pub fn has_stopped(&self) -> bool {
        self.stopped && self.recorder.is_clean() && !(self.recorder.is_last_copy && self.chunks.is_auditing())
    }

    pub fn poll_request(&mut self, now: Time) -> Option<(Ticket, Request)> {
        self.recorder
            .journal
            .poll_request(now)
            .or_else(|| self.testaments.poll_request(now))
            .or_else(|| self.chunks.errands.poll_request(now))
            .or_else(|| self.shelves.errands.poll_request(now))
            .or_else(|| self.blobs.errands.poll_request(now))
    }

    pub fn poll_timeout(&self, clock: &GridClock) -> Option<Time> {
        let active = !self.stopped;
        // A home has no tick on which to look at these again.
        let due = [self.agenda.next_tick(), self.calls.next_tick()].map(|tick| Some(clock.start_of(tick?)));
        let waiting = earliest(due.into_iter().chain([self.handoffs.next_try(), self.next_look_at_travellers()]))
            .filter(|_| self.id.is_home() && active);
        earliest([
            self.unfinished.map(|_| Time::ZERO),
            self.is_ticking().then(|| clock.start_of(self.tick + 1)),
            waiting,
            self.outbox.poll_timeout().filter(|_| active),
            self.recorder.poll_timeout(),
            self.testaments.poll_timeout(),
            self.blobs.errands.poll_timeout(),
            earliest([self.land.next_try, self.vacancy.next_look, self.template.next_ask]).filter(|_| active),
            self.chunks.errands.poll_timeout(),
            self.shelves.errands.poll_timeout(),
            self.next_work_on_chunks().filter(|_| active),
        ])
    }

    pub fn report(&mut self, now: Time, tick: Duration, busy_share: f64) -> v1::CellReport {
        let stage = match self.closing {
            retiring::Closing::Done => v1::Stage::Closed,
            _ if self.vacancy.is_falling_asleep && self.has_stopped() => v1::Stage::Asleep,
            _ => v1::Stage::Running,
        };
        let none = Entities::default();
        v1::CellReport {
            cell: self.id.0,
            epoch: self.epoch.0,
            stage: stage.into(),
            settled: self.handoffs.settled,
            wishes: self.stored_wishes().cloned().collect(),
            vacant: self.vacancy.is_vacant,
            dead_letters: self.dead_letters.count_held(),
            blocked_sends: self.dead_letters.blocked().cloned().map(Into::into).collect(),
            has_journal: !self.recorder.journal.is_blank(),
            fault: self.recorder.complaint(now).or_else(|| self.damage.complaint()).unwrap_or_default(),
            entities: (self.entities.len() - self.handoffs.in_transit.len()) as u64,
            ..self.load.report(now, tick, busy_share, if self.id.is_home() { &none } else { &self.entities })
        }
    }

    /// For the cell's next owner.
    pub fn last_words(&self) -> (Option<v1::RecordId>, Vec<v1::RecordCopy>) {
        self.recorder.journal.last_words()
    }

    pub fn into_deletion(self) -> Option<(Ticket, Request)> {
        self.recorder.journal.into_deletion()
    }

    fn touch(&mut self, entity: EntityId) {
        self.recorder.touch(Key::Entity(entity));
    }
}
