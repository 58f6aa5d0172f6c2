//! Tells each client the components that it may see and others may not. No other code puts one in a client's bytes.

use crate::client::Scene;
use crate::focus::Focus;
use crate::viewer::Shot;
use pvw_feed::{Aside, EntitySnapshot, Mirror, SecretNews};
use pvw_world::{EntityId, PatchRect};
use rustc_hash::FxHashMap;

/// One tick's news, by whom it concerns, so that a client looks at no other.
#[derive(Default)]
pub(crate) struct Disclosures<'a> {
    by_owner: FxHashMap<EntityId, Vec<&'a SecretNews>>,
    by_group: FxHashMap<&'a str, Vec<&'a SecretNews>>,
}

impl<'a> Disclosures<'a> {
    pub fn of(mirror: &'a Mirror) -> Self {
        let mut index = Self::default();
        for news in mirror.entities().secret_news() {
            index.by_owner.entry(news.secrets.owner).or_default().push(news);
            news.secrets.groups.iter().for_each(|group| index.by_group.entry(group).or_default().push(news));
        }
        index
    }
}

/// What one client has been trusted with.
#[derive(Debug, Default)]
pub(crate) struct PrivateState {
    /// The groups that all it has was judged by. `None` if it may have missed some news.
    groups: Option<Vec<String>>,
    has_any: bool,
}

fn visible<'a>(entity: &'a EntitySnapshot, avatar: EntityId, groups: &[String]) -> [&'a [u8]; 2] {
    match entity.appearance.secrets.as_deref() {
        Some(secrets) if secrets.owner == avatar => [&secrets.for_groups, &secrets.for_owner],
        Some(secrets) if secrets.groups.iter().any(|group| groups.contains(group)) => [&secrets.for_groups, &[]],
        _ => [&[], &[]],
    }
}

impl PrivateState {
    pub fn add_private(&mut self, shot: &Shot<'_>, focus: &Focus, scene: &Scene<'_>, out: &mut Vec<u8>) {
        let all = scene.mirror.entities();
        // Without its avatar, there is no telling what it may see.
        let Some(avatar) = shot.avatar.map(|avatar| all.get(avatar)) else { return self.groups = None };
        let groups = avatar.appearance.secrets.as_ref().map_or(&[][..], |secrets| &secrets.groups);
        let is_current = |known: &Vec<String>| known.iter().eq(groups);
        let last_centre = shot.last_centre.filter(|_| self.groups.as_ref().is_some_and(is_current));
        let (view, last_view) = (shot.rect(), last_centre.map(|centre| PatchRect::around(centre, shot.plan.radius())));
        if last_view.is_none() {
            self.groups = Some(groups.into());
            if std::mem::take(&mut self.has_any) {
                Aside::ForgetPrivate.write(shot.centre, out);
            }
        }
        let mut tell = |entity: &EntitySnapshot, even_if_none: bool| {
            let lists = visible(entity, avatar.id, groups);
            if (even_if_none && self.has_any) || lists.iter().any(|list| !list.is_empty()) {
                self.has_any = true;
                Aside::Private(entity.id, lists).write(shot.centre, out);
            }
        };
        if last_view != Some(view) {
            all.secretive(view, last_view).for_each(|entity| tell(entity, false));
            tell(avatar, false);
        }
        let pinned = focus.pinned().filter(|&(_, is_new)| is_new || last_view.is_none());
        pinned.filter_map(|(id, _)| scene.mirror.get(id)).for_each(|seen| tell(seen.snapshot, true));

        let Disclosures { by_owner, by_group } = &scene.disclosures;
        let Some(last_view) = last_view.filter(|_| !by_owner.is_empty()) else { return };
        let lists = groups.iter().filter_map(|group| by_group.get(group.as_str())).chain(by_owner.get(&avatar.id));
        let is_news = |news: &&&SecretNews| news.from.is_none_or(|from| !last_view.contains(from));
        let mut changed: Vec<_> = lists.flatten().filter(is_news).map(|news| news.id).collect();
        changed.sort_unstable();
        changed.dedup();
        for entity in changed.into_iter().filter_map(|id| Some(scene.mirror.get(id)?.snapshot)) {
            if view.contains(entity.point.patch())
                || entity.id == avatar.id
                || focus.pinned().any(|(id, _)| id == entity.id)
            {
                tell(entity, true);
            }
        }
    }
}
