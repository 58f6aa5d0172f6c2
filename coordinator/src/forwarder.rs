//! Takes an operator's change from whichever voter was asked to the leader, once, and the outcome back.

use crate::admin::{Answer, Call, CallError, CallId, OPEN_CALLS_MAX};
use pvw_proto::v1::forwarded::Content;
use pvw_proto::{Message, v1};
use pvw_role::Post;
use pvw_world::{Address, Time};
use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

const LEADER_WAIT: Duration = Duration::from_secs(10);
const REPEAT_EVERY: Duration = Duration::from_millis(400);
const OUTCOMES_REMEMBERED: usize = 256;
/// Keeps the ids of relayed calls apart from those of the leader's own.
const RELAYED: u64 = 1 << 63;

pub(crate) type Outcome = Result<Answer, CallError>;

pub(crate) fn leader_changed() -> Outcome {
    Err(CallError::Unfinished(
        "the leader changed meanwhile, so this either goes on or never began; `pvw admin tree` shows which".into(),
    ))
}

#[derive(Debug)]
struct Outbound {
    id: CallId,
    call: Call,
    since: Time,
    /// The leader that it was sent to, and when last.
    sent: Option<(u64, Time)>,
}

#[derive(Debug, Default)]
pub(crate) struct Forwarder {
    outbound: BTreeMap<u64, Outbound>,
    /// Who is waiting for each call that came here.
    inbound: BTreeMap<CallId, Address>,
    answered: VecDeque<v1::Forwarded>,
}

fn send(post: &mut Post, to: &Address, id: u64, content: Option<Content>) {
    post.send(to, Message::Forwarded(v1::Forwarded { id, content }));
}

impl Forwarder {
    pub fn start(&mut self, now: Time, id: CallId, call: Call, nonce: u64) -> Result<(), CallError> {
        if self.outbound.len() >= OPEN_CALLS_MAX {
            return Err(CallError::Unavailable(format!(
                "{OPEN_CALLS_MAX} changes are under way; wait for some to end"
            )));
        }
        self.outbound.insert(nonce | RELAYED, Outbound { id, call, since: now, sent: None });
        Ok(())
    }

    /// The leader may be this very process. Returns the calls that have failed.
    pub fn step(&mut self, now: Time, leader: Option<(u64, &Address)>, post: &mut Post) -> Vec<(CallId, Outcome)> {
        let mut failed = Vec::new();
        self.outbound.retain(|&nonce, Outbound { id, call, since, sent }| {
            let failure = match (*sent, leader) {
                (Some((first, _)), _) if leader.is_none_or(|(present, _)| present != first) => leader_changed(),
                (None, None) if now - *since > LEADER_WAIT => {
                    Err(CallError::Unavailable("no coordinator leads; start enough of them for a quorum".into()))
                }
                (_, Some((leader, address))) if sent.is_none_or(|(_, last)| now - last >= REPEAT_EVERY) => {
                    *sent = Some((leader, now));
                    send(post, address, nonce, call_content(call.clone()));
                    return true;
                }
                _ => return true,
            };
            failed.push((*id, failure));
            false
        });
        failed
    }

    /// Returns a call that is new here, or else the outcome of one that was made here.
    pub fn receive(
        &mut self,
        from: &Address,
        forwarded: v1::Forwarded,
        post: &mut Post,
    ) -> Option<(CallId, Result<Call, Outcome>)> {
        match read(forwarded.content?) {
            Err(outcome) => Some((self.outbound.remove(&forwarded.id)?.id, Err(outcome))),
            Ok(call) => {
                if let Some(known) = self.answered.iter().find(|known| known.id == forwarded.id) {
                    post.send(from, Message::Forwarded(known.clone()));
                    return None;
                }
                let id = CallId(forwarded.id | RELAYED);
                self.inbound.insert(id, from.clone()).is_none().then_some((id, Ok(call)))
            }
        }
    }

    /// Gives the outcome back if the call was not a relayed one.
    pub fn answer(&mut self, id: CallId, outcome: Outcome, post: &mut Post) -> Option<(CallId, Outcome)> {
        let Some(asker) = self.inbound.remove(&id) else { return Some((id, outcome)) };
        let content = outcome_content(outcome);
        send(post, &asker, id.0, content.clone());
        self.answered.truncate(OUTCOMES_REMEMBERED - 1);
        self.answered.push_front(v1::Forwarded { id: id.0, content });
        None
    }
}

macro_rules! conversions {
    ($($call:ident => $answered:ident),*; $($error:ident),*) => {
        fn call_content(call: Call) -> Option<Content> {
            match call {
                $(Call::$call(request) => Some(Content::$call(request)),)*
                _ => None,
            }
        }

        fn outcome_content(outcome: Outcome) -> Option<Content> {
            match outcome {
                $(Ok(Answer::$call(response)) => Some(Content::$answered(response)),)*
                $(Err(CallError::$error(reason)) => Some(Content::$error(reason)),)*
                Ok(_) => None,
            }
        }

        #[allow(clippy::result_large_err, reason = "both sides are messages, made once for each admin call")]
        fn read(content: Content) -> Result<Call, Outcome> {
            match content {
                $(Content::$call(request) => Ok(Call::$call(request)),)*
                $(Content::$answered(response) => Err(Ok(Answer::$call(response))),)*
                $(Content::$error(reason) => Err(Err(CallError::$error(reason))),)*
            }
        }
    };
}

conversions!(
    Split => WasSplit, Merge => Merged, MoveBorder => BorderMoved, Drain => Drained, RemoveVoter => VoterRemoved,
    HoldBackup => BackupHeld, SetPolicy => PolicySet, Release => Released, SetMaintenance => MaintenanceSet,
    FinalizeUpgrade => Finalized, CreateSpace => SpaceCreated, DeleteSpace => SpaceDeleted; Refused, Unavailable, Unfinished
);
