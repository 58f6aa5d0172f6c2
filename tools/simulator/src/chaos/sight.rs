//! Checks the components that a player sees.

use crate::coins::{Badge, Coins, Diary, Mood, Orders, Purse, Trap, component};
use pvw_client::{Session, View};
use pvw_game::Component;
use pvw_game::host::Body;
use pvw_world::{EntityId, Patch};
use std::collections::BTreeMap;

/// What must hold in every tick.
#[derive(Default)]
pub(super) struct Sight {
    moods: BTreeMap<EntityId, Mood>,
}

impl Sight {
    pub fn check(&mut self, session: &Session<Coins>, undoes: bool) -> Result<(), String> {
        if let Some((trap, _)) = session.view().with::<Trap>().find(|(_, Trap(seen_by))| *seen_by != session.id()) {
            return Err(format!("sees the hidden trap {}", trap.id()));
        }
        for (entity, mood) in session.view().with::<Mood>().filter(|_| !undoes) {
            if let Some(before) = self.moods.insert(entity.id(), mood).filter(|&before| before > mood) {
                return Err(format!("has seen entity {} step back from {before:?} to {mood:?}", entity.id()));
            }
        }
        Ok(())
    }
}

/// At rest, the player has exactly the components that it may, of all that it sees.
pub(super) fn check_components(bodies: &[Body], view: &View, name: &str, has_mixed_builds: bool) -> Result<(), String> {
    let own = bodies.iter().find(|body| body.name() == name).ok_or("it has no avatar")?;
    for (body, seen) in bodies.iter().filter_map(|body| Some((body, view.get(body.id)?))) {
        let is_teammate =
            body.id == own.id || body.extras().groups.iter().any(|team| own.extras().groups.contains(team));
        let is_in_reach = view.centre().distance(Patch::of(body.pose.position))
            <= Patch::radius_for(Mood::<false>::REACH)
            || own.extras().pins.contains(&body.id);
        let mood = seen.get::<Mood>();
        let due = (
            component::<Purse>(body),
            component::<Badge>(body),
            component::<Mood>(body).filter(|_| is_in_reach || (has_mixed_builds && mood.is_some())),
            component::<Orders>(body).filter(|_| is_teammate),
            component::<Diary>(body).filter(|_| body.id == own.id),
        );
        let has = (seen.get(), seen.get(), mood, seen.get(), seen.get());
        if has != due {
            return Err(format!("{name} has {has:?} of entity {}, and should have {due:?}", body.id));
        }
    }
    Ok(())
}
