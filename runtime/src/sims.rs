//! Hosts a sim: runs its calls to the game's services and its generator, and starts it anew if a handler does not return.
//!
//! A thread cannot be ended from outside. So a stuck one is given up, and a new sim takes its name and address, and
//! recovers its cells from the store as after any crash.

use super::Stop;
use super::driver::{Driver, Hosted, Inbox, Input};
use anyhow::{Result, anyhow, bail};
use bytes::Bytes;
use pvw_game::host::RunningHandler;
use pvw_role::Core;
use pvw_sim_node::{GroundTask, OutsideCall, SimNode};
use pvw_world::{CellId, Suspect, Time};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;
use tokio::runtime::Handle;

/// Looks are counted, and not time, so that a process which was paused accuses nobody. Together they must stay well
/// under `failover.timeout_ms`, or the cell would go to another sim before its handler is quarantined.
const LOOK_EVERY: Duration = Duration::from_millis(100);
const LOOKS_MAX: u32 = 10;
/// Each may spin for ever, so the process then ends, for its supervisor to start again.
const THREADS_LOST_MAX: usize = 16;

type Served = ((CellId, u64), Result<Bytes, String>);

pub struct HostedSim {
    pub sim: SimNode,
    pub inbox: Inbox<Served>,
    pub services: Handle,
    /// Its threads give way to the ticks.
    pub background: Handle,
}

impl Hosted for HostedSim {
    type Own = Served;

    fn core(&mut self) -> &mut dyn Core {
        &mut self.sim
    }

    fn take(&mut self, now: Time, (ticket, reply): Served) {
        self.sim.handle_reply(now, ticket, reply);
    }

    fn finish_turn(&mut self, _: Time) {
        self.sim.running_handler().unwind_if_abandoned();
        while let Some(GroundTask { ticket, work }) = self.sim.poll_ground_task() {
            let (inbox, made) = (self.inbox.clone(), self.background.spawn_blocking(work));
            self.background.spawn(async move {
                let reply = made.await.ok()?.map_err(|reason| reason.to_string());
                inbox.deliver(Input::Own((ticket, reply))).await
            });
        }
        while let Some(OutsideCall { ticket, work, timeout }) = self.sim.poll_call() {
            let inbox = self.inbox.clone();
            self.services.spawn(async move {
                let reply = match tokio::spawn(async move { tokio::time::timeout(timeout, work).await }).await {
                    Ok(reply) => reply.ok()?.map_err(|reason| reason.to_string()),
                    Err(_) => Err("the service panicked".into()),
                };
                inbox.deliver(Input::Own((ticket, reply))).await
            });
        }
    }

    fn stop(&mut self, now: Time) {
        self.sim.stop(now);
    }

    fn drain(&mut self, now: Time) {
        self.sim.drain(now);
    }

    fn has_stopped(&self) -> bool {
        self.sim.has_stopped()
    }
}

/// Gives the sim's own outcome, or else those who are blamed for the handler that it is stuck in.
fn watch(running_handler: &RunningHandler, outcome: &Receiver<Result<()>>) -> Result<Result<()>, Vec<Suspect>> {
    let (mut last, mut looks) = (None, 0);
    loop {
        match outcome.recv_timeout(LOOK_EVERY) {
            Err(RecvTimeoutError::Timeout) => {}
            outcome => {
                return Ok(outcome.unwrap_or_else(|_| Err(anyhow!("a bug stopped it; the lines above say where"))));
            }
        }
        let call = running_handler.running();
        (looks, last) = (if call == last { looks + 1 } else { 0 }, call);
        let cause = || format!("it did not return within {} ms", (LOOK_EVERY * LOOKS_MAX).as_millis());
        if let Some(suspects) =
            call.filter(|_| looks >= LOOKS_MAX).and_then(|call| running_handler.abandon(call, cause()))
        {
            return Err(suspects);
        }
    }
}

/// Called on a thread, it gives what lets another leave that thread only the time that nothing else wants.
fn demotion() -> impl FnOnce() + Send {
    #[cfg(target_os = "linux")]
    let thread = rustix::thread::gettid();
    move || {
        #[cfg(target_os = "linux")]
        let _ = rustix::process::setpriority_process(Some(thread), 19);
    }
}

/// Left to itself, glibc keeps the buffers of large records for good, in each thread that has held one. That is 450
/// bytes for each of 100,000 entities.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
fn give_large_buffers_back() {
    for (setting, bytes) in [(libc::M_MMAP_THRESHOLD, 1 << 20), (libc::M_TRIM_THRESHOLD, 4 << 20)] {
        // SAFETY: it takes two integers, locks the allocator itself, and only changes where later blocks come from.
        unsafe { libc::mallopt(setting, bytes) };
    }
}

pub fn supervise(driver: &Driver<HostedSim>, stop: &Stop, make: impl Fn() -> HostedSim) -> Result<()> {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    give_large_buffers_back();
    let mut accused = Vec::new();
    for _ in 0..=THREADS_LOST_MAX {
        let (mut hosted, driver, span) = (make(), driver.successor(), tracing::Span::current());
        accused.drain(..).for_each(|suspect| hosted.sim.accuse(suspect));
        let (running_handler, (report, outcome), (introduce, demote)) =
            (hosted.sim.running_handler(), channel(), channel());
        std::thread::Builder::new().name(std::thread::current().name().unwrap_or_default().into()).spawn(
            move || {
                let _ = introduce.send(demotion());
                let _ = report.send(span.in_scope(|| driver.run(hosted)));
            },
        )?;
        match watch(&running_handler, &outcome) {
            Ok(outcome) => return outcome,
            Err(suspects) if stop.is_raised() => bail!("it could not stop cleanly, because of {}", suspects[0]),
            Err(suspects) => accused = suspects,
        }
        demote.try_iter().for_each(|demote| demote());
        tracing::error!("a handler has taken this sim's thread, so its cells start again from the store");
    }
    bail!("more than {THREADS_LOST_MAX} handlers have not returned; `pvw admin quarantine` lists them")
}
