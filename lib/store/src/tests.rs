use crate::*;
use bytes::Bytes;
use futures_util::FutureExt;
use pvw_world::{CellId, Epoch, Marker, Time, Topology};
use std::collections::BTreeMap;
use std::time::Duration;

const CELL: CellId = CellId(1);
type State = BTreeMap<Bytes, Option<Bytes>>;

fn entry(key: u64, value: u64) -> Entries {
    let mut entries = Entries::default();
    entries.set(&key.to_be_bytes(), &value);
    entries
}

fn values(state: &State) -> BTreeMap<u64, u64> {
    let decode = |(key, value): (&Bytes, &Option<Bytes>)| {
        Some((u64::from_be_bytes(key[..].try_into().unwrap()), prost::Message::decode(value.clone()?).unwrap()))
    };
    state.iter().filter_map(decode).collect()
}

fn drive(store: &MemoryStore, recovery: &mut Recovery<State>) -> Result<(), JournalError> {
    while let Some((ticket, request)) = recovery.poll_request(Time::ZERO) {
        recovery.handle(Time::ZERO, ticket, store.execute(request))?;
    }
    Ok(())
}

fn open(store: &MemoryStore, epoch: u64) -> Result<(BTreeMap<u64, u64>, Journal), JournalError> {
    let mut recovery = Recovery::new(CELL, 0);
    recovery.take(Epoch(epoch));
    drive(store, &mut recovery)?;
    let (state, mut journal) = recovery.finish();
    journal.set_pinned(false);
    Ok((values(&state), journal))
}

fn write(store: &MemoryStore, journal: &mut Journal, entries: Entries) -> Result<(), JournalError> {
    journal.append(entries, 0);
    settle(store, journal)
}

fn settle(store: &MemoryStore, journal: &mut Journal) -> Result<(), JournalError> {
    while let Some((ticket, request)) = journal.poll_request(Time::ZERO) {
        journal.handle(Time::ZERO, ticket, store.execute(request))?;
    }
    Ok(())
}

#[test]
fn a_successor_gets_every_record_and_silences_the_old_owner() {
    let store = MemoryStore::default();
    let (_, mut old) = open(&store, 1).unwrap();
    write(&store, &mut old, entry(1, 10)).unwrap();
    assert_eq!(open(&store, 2).unwrap().0, [(1, 10)].into());
    assert_eq!(write(&store, &mut old, entry(1, 11)), Err(JournalError::Fenced));
}

#[test]
fn an_owner_that_paused_before_its_first_record_is_silenced_too() {
    let store = MemoryStore::default();
    let (_, mut paused) = open(&store, 2).unwrap();
    open(&store, 4).unwrap();
    assert_eq!(write(&store, &mut paused, entry(1, 1)), Err(JournalError::Fenced));
    assert_eq!(open(&store, 3).unwrap_err(), JournalError::Fenced);
}

#[test]
fn the_store_stays_small_and_keeps_its_seals() {
    let store = MemoryStore::default();
    let (_, mut first) = open(&store, 1).unwrap();
    let (_, mut journal) = open(&store, 2).unwrap();
    for n in 0..5000 {
        write(&store, &mut journal, entry(n % 7, n)).unwrap();
        assert!(store.objects.borrow().len() < 140);
    }
    assert_eq!(open(&store, 3).unwrap().0, (4993..5000).map(|n| (n % 7, n)).collect());
    assert_eq!(write(&store, &mut first, entry(0, 0)), Err(JournalError::Fenced));
}

#[test]
fn an_owner_that_was_paused_until_its_seal_had_gone_confirms_nothing() {
    let (store, binding) = (MemoryStore::default(), Binding::new(true));
    let mark = |version| match store.execute(Request::Mark(Marker { version, nonce: 7 })) {
        Ok(Reply::Marked(marker)) => Some(marker),
        other => panic!("{other:?}"),
    };
    let (old, (_, mut paused)) = (mark(1), open(&store, 1).unwrap());
    let mut try_write = |key| {
        paused.append(entry(key, 1), 0);
        let (ticket, request) = paused.poll_request(Time::ZERO).unwrap();
        // Its clock stands still, so it trusts its last look and really writes.
        let outcome = execute(&binding.guard(&store, Time::ZERO, old), request).now_or_never().unwrap();
        paused.handle(Time::ZERO, ticket, outcome).unwrap()
    };
    assert!(try_write(1000));

    let (_, mut journal) = open(&store, 2).unwrap();
    (0..130).for_each(|n| write(&store, &mut journal, entry(0, n)).unwrap());
    let topology = Topology { marker: mark(2), ..Topology::default() };
    store.execute(Request::Sweep(Sweep { topology: topology.into(), follows_crash: true })).unwrap();
    journal.collect_seals(Epoch::FIRST..Epoch(2));
    settle(&store, &mut journal).unwrap();
    let of_first_epoch = || store.objects.borrow().keys().filter(|name| name.contains("journal/0000000001")).count();
    assert_eq!(of_first_epoch(), 0);

    assert!(!try_write(1001) && of_first_epoch() == 1);
    assert_eq!(open(&store, 3).unwrap().0, [(0, 129), (1000, 1)].into());
}

#[test]
fn a_quiet_journal_is_folded_and_sheds_what_was_removed() {
    let store = MemoryStore::default();
    let (_, mut journal) = open(&store, 1).unwrap();
    for value in [Some(&vec![7u8; 1000]), None] {
        let mut all = Entries::default();
        (0..5000u64).for_each(|key| all.set_or_remove(&key.to_be_bytes(), value));
        [all, entry(9999, 1)].into_iter().for_each(|entries| write(&store, &mut journal, entries).unwrap());
        while journal.next_fold().is_some() {
            journal.fold();
            settle(&store, &mut journal).and_then(|()| write(&store, &mut journal, entry(9999, 2))).unwrap();
        }
    }
    let sizes = Vec::from_iter(store.objects.borrow().values().map(Bytes::len));
    assert!(sizes.len() == 2 && sizes.iter().all(|&size| size < 100), "{sizes:?}");
}

#[test]
fn a_checkpoint_leaves_large_unchanged_state_alone_and_keeps_removals() {
    let store = MemoryStore::default();
    let (_, mut journal) = open(&store, 1).unwrap();
    let mut large = Entries::default();
    (0..50_000u64).for_each(|key| large.set(&key.to_be_bytes(), &key));
    write(&store, &mut journal, large).unwrap();
    (0..200).for_each(|n| write(&store, &mut journal, entry(0, n)).unwrap());
    let first_part = store.objects.borrow().keys().next().unwrap().clone();
    assert!(first_part.contains("checkpoint"));

    let mut removal = Entries::default();
    removal.set_or_remove(&5u64.to_be_bytes(), None::<&u64>);
    write(&store, &mut journal, removal).unwrap();
    (0..1000).for_each(|n| write(&store, &mut journal, entry(0, n)).unwrap());
    assert!(store.objects.borrow().contains_key(&first_part));
    let (state, _) = open(&store, 2).unwrap();
    assert_eq!((state.len(), state.get(&5), state[&0]), (49_999, None, 999));
}

#[test]
fn a_missing_object_is_named_and_never_skipped() {
    let store = MemoryStore::default();
    let (_, mut journal) = open(&store, 1).unwrap();
    (0..135).for_each(|n| write(&store, &mut journal, entry(n, n)).unwrap());
    open(&store, 2).unwrap();
    let names: Vec<_> = store.objects.borrow().keys().cloned().collect();
    for name in &names[..names.len() - 1] {
        let holed = store.clone();
        holed.objects.borrow_mut().remove(name);
        assert!(matches!(open(&holed, 3), Err(JournalError::Store(StoreError::Damaged { .. }))), "{name}");
    }
}

fn flip(store: &MemoryStore, name: &str) {
    let mut bytes = store.objects.borrow()[name].to_vec();
    *bytes.last_mut().unwrap() ^= 1;
    store.objects.borrow_mut().insert(name.into(), bytes.into());
}

/// With a checkpoint of the keys below 128, and a record for each other key.
fn journal_of_135() -> (MemoryStore, Journal, Vec<String>) {
    let store = MemoryStore::default();
    let (_, mut journal) = open(&store, 1).unwrap();
    (0..135).for_each(|n| write(&store, &mut journal, entry(n, n + 1)).unwrap());
    let names = store.objects.borrow().keys().cloned().collect();
    (store, journal, names)
}

#[test]
fn an_owner_makes_good_any_damaged_object_of_its_journal() {
    for index in 0..journal_of_135().2.len() {
        let (store, mut journal, names) = journal_of_135();
        flip(&store, &names[index]);
        journal.verify();
        settle(&store, &mut journal).unwrap();
        assert!(journal.needs_rewrite(), "{}", names[index]);
        let mut all = Entries::default();
        (0..135u64).for_each(|n| all.set(&n.to_be_bytes(), &(n + 1)));
        journal.rewrite(all);
        settle(&store, &mut journal).unwrap();
        assert_eq!(store.objects.borrow().len(), 1);
        assert_eq!(open(&store, 2).unwrap().0, (0..135).map(|n| (n, n + 1)).collect());
    }
}

#[test]
fn a_damaged_seal_costs_nothing_but_a_damaged_last_record_is_never_taken_for_one() {
    let store = MemoryStore::default();
    write(&store, &mut open(&store, 1).unwrap().1, entry(1, 1)).unwrap();
    write(&store, &mut open(&store, 2).unwrap().1, entry(2, 2)).unwrap();
    let [record, seal, _] = Vec::from_iter(store.objects.borrow().keys().cloned()).try_into().unwrap();
    let unsealed = store.clone();
    flip(&store, &seal);
    assert_eq!(open(&store, 3).unwrap().0, [(1, 1), (2, 2)].into());
    unsealed.objects.borrow_mut().remove(&seal);
    flip(&unsealed, &record);
    assert!(open(&unsealed, 3).unwrap_err().to_string().contains(&record));
}

#[tokio::test]
async fn a_salvage_loses_only_what_the_damaged_object_held() {
    let (whole, _, names) = journal_of_135();
    for (name, key) in names.iter().zip(127..) {
        let store = whole.clone();
        flip(&store, name);
        let salvage = Salvage::of(&store, CELL, None).await.unwrap();
        let is_part = name.contains("checkpoint");
        let kept = (0..135).filter(|&n| if is_part { n >= 128 } else { n != key });
        assert_eq!(values(&salvage.image), kept.map(|n| (n, n + 1)).collect(), "{name}");
        assert!(matches!(&salvage.damage[..], [StoreError::Damaged { name: named, .. }] if named == name));
        assert_eq!(salvage.gaps.len(), usize::from(is_part));
    }
}

enum Owner {
    Recovering(Box<Recovery<State>>, u64),
    Writing(Box<Journal>, u64),
    Gone,
}

/// Owners that never hear of their successors race on a store that delays, fails and lies about failing.
fn race(seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let store = MemoryStore::default();
    let (mut owners, mut requests, mut replies) = (Vec::new(), Vec::new(), Vec::new());
    let (mut committed, mut next_key, mut now) = (Vec::new(), 0, Time::ZERO);
    for step in 0..12_000 {
        now = now + Duration::from_millis(5);
        if step == 0 || rng.u32(..1500) == 0 {
            let mut recovery = Recovery::new(CELL, owners.len() as u64);
            recovery.read_ahead();
            owners.push(Owner::Recovering(Box::new(recovery), if step == 0 { 0 } else { step + rng.u64(..2000) }));
        }
        for (epoch, owner) in (1..).zip(&mut owners) {
            match owner {
                Owner::Recovering(recovery, at) if *at == step => recovery.take(Epoch(epoch)),
                Owner::Recovering(recovery, _) if recovery.progress() == Progress::Sealed => {
                    let Owner::Recovering(recovery, _) = std::mem::replace(owner, Owner::Gone) else { unreachable!() };
                    *owner = Owner::Writing(recovery.finish().1.into(), 0);
                }
                Owner::Recovering(recovery, _) => requests.extend(recovery.poll_request(now)),
                Owner::Writing(journal, key) if !journal.is_writing() => {
                    next_key += 1;
                    *key = next_key;
                    journal.set_pinned(false);
                    journal.append(entry(next_key, epoch), 0);
                }
                Owner::Writing(journal, _) => requests.extend(journal.poll_request(now)),
                Owner::Gone => {}
            }
        }
        if !requests.is_empty() && rng.bool() {
            let (ticket, request) = requests.swap_remove(rng.usize(..requests.len()));
            let failure = Err(StoreError::Unavailable("planted".into()));
            let result = if rng.u32(..30) == 0 { failure.clone() } else { store.execute(request) };
            replies.push((ticket, if rng.u32(..30) == 0 { failure } else { result }));
        }
        if !replies.is_empty() && rng.bool() {
            let (ticket, result): (Ticket, _) = replies.swap_remove(rng.usize(..replies.len()));
            let owner = &mut owners[ticket.owner as usize];
            let outcome = match owner {
                Owner::Recovering(recovery, _) => recovery.handle(now, ticket, result),
                Owner::Writing(journal, key) => {
                    journal.handle(now, ticket, result).map(|stored| committed.extend(stored.then_some(*key)))
                }
                Owner::Gone => Ok(()),
            };
            if let Err(error) = outcome {
                assert_eq!(error, JournalError::Fenced, "seed {seed}");
                *owner = Owner::Gone;
            }
        }
    }
    let (state, _) = open(&store, owners.len() as u64 + 1).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    assert!(!committed.is_empty() && committed.iter().all(|key| state.contains_key(key)), "seed {seed} lost a record");
}

#[test]
fn racing_owners_never_lose_a_stored_record() {
    (0..150).for_each(race);
}

#[tokio::test]
async fn a_directory_never_overwrites() {
    let directory = tempfile::tempdir().unwrap();
    let store = ObjectBackend::directory(directory.path(), false).unwrap();
    let create = |body: &'static str| Request::Create { name: "a/b".into(), body: body.into() };
    assert_eq!(execute(&store, Request::List { folder: "a".into() }).await, Ok(Reply::Listed(vec![])));
    assert_eq!(execute(&store, create("one")).await, Ok(Reply::Created));
    assert_eq!(execute(&store, create("two")).await, Ok(Reply::Taken));
    assert_eq!(execute(&store, Request::Get { name: "a/b".into() }).await, Ok(Reply::Found("one".into())));
    assert_eq!(execute(&store, Request::Get { name: "a/c".into() }).await, Ok(Reply::Missing));
}

/// As some S3 look-alikes do, it ignores the condition.
struct Overwriting;

impl Backend for Overwriting {
    async fn create(&self, _: &str, _: Bytes) -> Result<bool, StoreError> {
        Ok(true)
    }
    async fn get(&self, _: &str) -> Result<Option<Bytes>, StoreError> {
        Ok(None)
    }
    async fn list(&self, _: &str) -> Result<Vec<String>, StoreError> {
        Ok(Vec::new())
    }
    async fn delete(&self, _: &[String]) -> Result<(), StoreError> {
        Ok(())
    }
}

#[tokio::test]
async fn a_store_that_overwrites_is_found_out() {
    assert_eq!(
        (honours_create(&MemoryStore::default(), 1).await, honours_create(&Overwriting, 1).await),
        (Ok(true), Ok(false))
    );
}
