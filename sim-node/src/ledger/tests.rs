use super::*;
use crate::entities::Entities;
use crate::testing::{ROOT, Rig};
use pvw_proto::Message;

const HOME: CellId = CellId(2);

/// Ends a step, and gives the entries that have left.
fn step(rig: &mut Rig, ledger: &mut Ledger) -> Vec<v1::OutboxBatch> {
    ledger.flush(&Entities::default(), &mut rig.env());
    ledger.commit(&mut Entities::default(), &mut rig.env());
    rig.sent()
        .into_iter()
        .filter_map(|it| if let Message::OutboxBatch(batch) = it { Some(batch) } else { None })
        .collect()
}

fn answer_store(rig: &mut Rig, ledger: &mut Ledger) -> Result<(), JournalError> {
    while let Some((ticket, request)) = ledger.poll_request(rig.env().now) {
        ledger.handle_store(ticket, rig.store.execute(request), &mut rig.env())?;
    }
    Ok(())
}

/// With one entry in its outbox, whose record the store has not answered for.
fn sender(rig: &mut Rig) -> Ledger {
    let mut ledger = rig.ledger(ROOT);
    ledger.send(HOME, Kind::Blob("gold".into()), &rig.env());
    for _ in 0..2 {
        rig.wait(std::time::Duration::from_millis(100));
        assert_eq!(step(rig, &mut ledger), []);
    }
    ledger
}

#[test]
fn an_entry_leaves_once_it_is_stored_and_takes_effect_once_though_its_sender_crashes() {
    let rig = &mut Rig::new();
    let mut first = sender(rig);
    answer_store(rig, &mut first).unwrap();
    let [batch] = step(rig, &mut first).try_into().unwrap();
    let mut second = rig.ledger(ROOT);
    let [again] = step(rig, &mut second).try_into().unwrap();

    let mut receiver = rig.ledger(HOME);
    assert_eq!(
        [batch, again].map(|it| receiver.receive(it, &mut rig.env())),
        [vec![Kind::Blob("gold".into())], vec![]]
    );
}

#[test]
fn a_deposed_owner_sends_nothing_that_it_had_not_stored() {
    let rig = &mut Rig::new();
    let (mut deposed, mut successor) = (sender(rig), rig.ledger(ROOT));
    assert!(matches!(answer_store(rig, &mut deposed), Err(JournalError::Fenced)));
    assert_eq!([step(rig, &mut deposed), step(rig, &mut successor)], [[], []]);
}
