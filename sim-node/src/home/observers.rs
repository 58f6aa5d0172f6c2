//! The sessions of the observers whose names belong to one home. None is stored: proxies renew them.

use super::accounts::Accounts;
use crate::env::Env;
use pvw_proto::v1::observer::Claim;
use pvw_proto::v1::observer_decision::Kind as Decision;
use pvw_proto::{Message, v1};
use pvw_role::Post;
use pvw_role::settings::millis;
use pvw_world::{Address, Time};
use std::collections::BTreeMap;
use std::time::Duration;

/// Further observers are refused.
const SESSIONS_MAX: usize = 262_144;

#[derive(Debug)]
struct Session {
    proxy: Address,
    lapses: Time,
    /// Why it was ended. It is remembered until it lapses, since its proxy may not have heard.
    ended: Option<String>,
}

#[derive(Debug, Default)]
pub(super) struct Observers {
    /// By name and session.
    sessions: BTreeMap<(String, u64), Session>,
    next_sweep: Time,
}

fn decisions(all: impl IntoIterator<Item = (u64, Decision)>) -> Message {
    let decisions = all.into_iter().map(|(session, kind)| v1::ObserverDecision { session, kind: Some(kind) }).collect();
    Message::ObserverDecisions(v1::ObserverDecisions { decisions })
}

impl Observers {
    pub fn admit(&mut self, proxy: &Address, observers: Vec<v1::Observer>, accounts: &Accounts, env: &mut Env<'_>) {
        let (when, mut all) = ((env.now, millis(env.settings.session.timeout_ms)), Vec::new());
        for observer in observers {
            let (session, ban) = (observer.session, accounts.why_banned(&observer.name, env));
            all.extend(self.decide(when, proxy, observer, ban).map(|decision| (session, decision)));
        }
        if !all.is_empty() {
            env.post.send(proxy, decisions(all));
        }
    }

    /// `ban` is what its name is told, if that is banned. A renewal that is in order gets no decision.
    fn decide(
        &mut self,
        (now, lasts): (Time, Duration),
        proxy: &Address,
        observer: v1::Observer,
        ban: Option<String>,
    ) -> Option<Decision> {
        if self.next_sweep <= now {
            self.next_sweep = now + lasts;
            self.sessions.retain(|_, session| now < session.lapses);
        }
        let (claim, key) = (observer.claim(), (observer.name, observer.session));
        let known = self.sessions.get(&key).filter(|session| now < session.lapses);
        if let Some(reason) = ban.or_else(|| known?.ended.clone()) {
            return Some(Decision::Refused(reason));
        } else if known.is_none() && claim == Claim::Resume {
            return Some(Decision::Unknown(true));
        } else if known.is_none() && self.sessions.len() >= SESSIONS_MAX {
            return Some(Decision::Refused("the world has too many observers".into()));
        }
        self.sessions.insert(key, Session { proxy: proxy.clone(), lapses: now + lasts, ended: None });
        (claim != Claim::Unspecified).then_some(Decision::Admitted(true))
    }

    /// Ends every session of this name, and says whether there was any.
    pub fn expel(&mut self, now: Time, name: &str, reason: &str, post: &mut Post) -> bool {
        let mut has_any = false;
        for ((_, id), session) in self.sessions.range_mut((name.into(), 0)..=(name.into(), u64::MAX)) {
            if now < session.lapses && session.ended.replace(reason.into()).is_none() {
                post.send(&session.proxy, decisions([(*id, Decision::Refused(reason.into()))]));
                has_any = true;
            }
        }
        has_any
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(observers: &mut Observers, seconds: u64, session: u64, claim: Claim) -> Option<Decision> {
        let observer = v1::Observer { name: "eve".into(), session, claim: claim.into() };
        let when = (Time::ZERO + Duration::from_secs(seconds), Duration::from_secs(30));
        observers.decide(when, &"proxy".into(), observer, None)
    }

    #[test]
    fn only_a_session_that_is_renewed_and_not_kicked_can_be_resumed() {
        let (all, admitted, unknown) = (&mut Observers::default(), Decision::Admitted(true), Decision::Unknown(true));
        assert_eq!(claim(all, 0, 1, Claim::Join), Some(admitted.clone()));
        assert_eq!(claim(all, 1, 2, Claim::Resume), Some(unknown.clone()));
        assert_eq!(claim(all, 20, 1, Claim::Unspecified), None);
        assert_eq!(claim(all, 40, 1, Claim::Resume), Some(admitted));
        assert!(all.expel(Time::ZERO + Duration::from_secs(41), "eve", "out", &mut Post::default()));
        assert_eq!(claim(all, 42, 1, Claim::Resume), Some(Decision::Refused("out".into())));
        assert_eq!(claim(all, 99, 1, Claim::Resume), Some(unknown));
    }
}
