//! A client that pumps itself.

use crate::{Client, Event};
use pvw_game::Game;
use std::ops::DerefMut;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::task::{Poll, Waker};
use std::time::Duration;

const PUMP_EVERY: Duration = Duration::from_millis(4);

struct Shared<G: Game> {
    client: Mutex<Client<G>>,
    wakers: Mutex<Vec<Waker>>,
}

/// A [`Client`] on a thread of its own, which ends with the visit or with the last clone of this.
pub struct Task<G: Game>(Arc<Shared<G>>);

impl<G: Game> Clone for Task<G> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<G: Game> Client<G> {
    /// Has it pump itself from now on. Its callbacks then run on that thread, and must not lock the task.
    pub fn spawn(self) -> std::io::Result<Task<G>> {
        let task = Task(Arc::new(Shared { client: self.into(), wakers: Mutex::default() }));
        let shared = Arc::downgrade(&task.0);
        std::thread::Builder::new().name("pvw-client".into()).spawn(move || {
            while Task::pump(&shared) {
                std::thread::sleep(PUMP_EVERY);
            }
        })?;
        Ok(task)
    }
}

impl<G: Game> Task<G> {
    /// False when there is no more to do.
    fn pump(shared: &Weak<Shared<G>>) -> bool {
        let Some(task) = shared.upgrade().map(Self) else { return false };
        let mut client = task.lock();
        client.pump(Duration::ZERO);
        let (has_events, is_over) = (client.has_events(), client.is_over());
        drop(client);
        if has_events || is_over {
            std::mem::take(&mut *task.0.wakers.lock().unwrap_or_else(PoisonError::into_inner))
                .into_iter()
                .for_each(Waker::wake);
        }
        !is_over
    }

    /// To send, or to read the view. Nothing is pumped while it is held.
    pub fn lock(&self) -> impl DerefMut<Target = Client<G>> {
        self.0.client.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits, on any async runtime. `None` after [`Event::Disconnected`].
    pub async fn next_event(&self) -> Option<Event<G>> {
        std::future::poll_fn(|context| {
            let mut client = self.lock();
            match client.poll_event() {
                None if !client.is_over() => {
                    let mut wakers = self.0.wakers.lock().unwrap_or_else(PoisonError::into_inner);
                    wakers.retain(|waker| !waker.will_wake(context.waker()));
                    wakers.push(context.waker().clone());
                    Poll::Pending
                }
                event => Poll::Ready(event),
            }
        })
        .await
    }
}
