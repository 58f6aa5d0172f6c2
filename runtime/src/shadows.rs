//! A shadow's doors: secondary engines' streams, and the question of who owns a place.

use super::admin_api::Asked;
use super::driver::{Hosted, Inbox, Input};
use pvw_coordinator::{Answer, Call, CallError};
use pvw_proto::v1::engines_server::Engines;
use pvw_proto::v1::{RunRequest, RunResponse};
use pvw_role::Core;
use pvw_shadow::{EngineId, EngineNews, Shadow};
use pvw_world::Time;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use tokio::sync::mpsc::{self, OwnedPermit, Sender};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming};

/// An engine that has this many ticks unread misses the next.
const TICKS_UNREAD_MAX: usize = 4;

type Told = Result<RunResponse, Status>;

/// The way to one engine, with room kept for the reason that it ends.
pub struct EngineSender(Sender<Told>, OwnedPermit<Told>);

pub enum Visit {
    Asked(Asked),
    Opened(EngineId, EngineSender),
    Heard(EngineId, Option<RunRequest>),
}

impl From<Asked> for Visit {
    fn from(asked: Asked) -> Self {
        Self::Asked(asked)
    }
}

pub struct HostedShadow {
    shadow: Shadow,
    engines: BTreeMap<EngineId, EngineSender>,
    is_stopped: bool,
}

impl HostedShadow {
    pub fn new(shadow: Shadow) -> Self {
        Self { shadow, engines: BTreeMap::new(), is_stopped: false }
    }
}

impl Hosted for HostedShadow {
    type Own = Visit;

    fn core(&mut self) -> &mut dyn Core {
        &mut self.shadow
    }

    /// It is no fault if a caller has hung up.
    fn take(&mut self, now: Time, visit: Visit) {
        match visit {
            Visit::Asked((Call::Locate(request), caller)) => {
                let _ = caller
                    .send(pvw_coordinator::locate_by_topology(self.shadow.topology(), request).map(Answer::Locate));
            }
            Visit::Asked((_, caller)) => {
                let _ = caller.send(Err(CallError::Refused(super::admin_api::ONLY_LOCATES.into())));
            }
            Visit::Opened(id, outlet) => drop(self.engines.insert(id, outlet)),
            Visit::Heard(id, request) if self.engines.contains_key(&id) => {
                self.shadow.hear_engine(now, id, request);
                self.finish_turn(now);
            }
            Visit::Heard(..) => {}
        }
    }

    fn finish_turn(&mut self, _: Time) {
        while let Some((id, news)) = self.shadow.poll_engine() {
            match news {
                EngineNews::Tick(tick) => {
                    drop(self.engines.get(&id).map(|EngineSender(ticks, _)| ticks.try_send(Ok(tick))))
                }
                EngineNews::Ended(reason) => {
                    drop(self.engines.remove(&id).map(|EngineSender(_, last)| last.send(Err(Status::aborted(reason)))))
                }
            }
        }
    }

    fn stop(&mut self, _: Time) {
        self.shadow.drain();
        self.is_stopped = true;
    }

    fn drain(&mut self, _: Time) {
        self.shadow.drain();
    }

    fn has_stopped(&self) -> bool {
        self.is_stopped || self.shadow.has_stopped()
    }
}

pub struct EngineApi {
    inbox: Inbox<Visit>,
    streams: AtomicU64,
}

impl EngineApi {
    pub fn new(inbox: Inbox<Visit>) -> Self {
        Self { inbox, streams: AtomicU64::new(0) }
    }
}

#[tonic::async_trait]
impl Engines for EngineApi {
    type RunStream = ReceiverStream<Told>;

    async fn run(&self, request: Request<Streaming<RunRequest>>) -> Result<Response<Self::RunStream>, Status> {
        let (id, inbox) = (EngineId(self.streams.fetch_add(1, Ordering::Relaxed)), self.inbox.clone());
        let ((ticks, told), mut requests) = (mpsc::channel(TICKS_UNREAD_MAX + 1), request.into_inner());
        let stopped = || Status::unavailable("the shadow has stopped");
        let last = ticks.clone().try_reserve_owned().map_err(|_| stopped())?;
        inbox.deliver(Input::Own(Visit::Opened(id, EngineSender(ticks, last)))).await.ok_or_else(stopped)?;
        tokio::spawn(async move {
            // One that has never said anything has no lease that could lapse.
            let first = tokio::time::timeout(pvw_shadow::ENGINE_SILENCE_MAX, requests.message()).await;
            let mut next = first.ok().and_then(Result::ok).flatten();
            while next.is_some() {
                inbox.deliver(Input::Own(Visit::Heard(id, next))).await?;
                next = requests.message().await.ok().flatten();
            }
            inbox.deliver(Input::Own(Visit::Heard(id, None))).await
        });
        Ok(Response::new(ReceiverStream::new(told)))
    }
}
