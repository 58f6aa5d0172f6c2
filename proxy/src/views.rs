//! What clients are shown. All whose views are laid around the same patch share one frame.

use pvw_feed::frame::ToClient;
use pvw_feed::{Interest, Mark, Mirror, ViewRules};
use pvw_world::{Patch, PatchRect, Tick, Time};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

/// A view that a silent cell keeps from being whole is shown anyway after this long.
const WHOLE_WAIT: Duration = Duration::from_secs(1);

/// A patch that some view is, or is about to be, laid around.
#[derive(Debug)]
struct Anchor {
    view: Interest,
    /// When the mirror was asked for it, until all of it has come.
    awaited: Option<(Time, Option<Mark>)>,
    is_used: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Views {
    anchors: BTreeMap<Patch, Anchor>,
    has_new_anchor: bool,
    /// This tick's frames, by the centre that their readers had at the last tick and have now.
    frames: FxHashMap<(Option<Patch>, Patch), Range<usize>>,
    frame_bytes: Vec<u8>,
    batches: Vec<u8>,
}

impl Views {
    /// Keeps the anchor for another tick, and says whether the mirror has all around it.
    fn hold(&mut self, now: Time, patch: Patch, rules: ViewRules) -> bool {
        let anchor = self.anchors.entry(patch).or_insert_with(|| {
            self.has_new_anchor = true;
            Anchor { view: Interest::of(rules.rects(patch, 0)), awaited: Some((now, None)), is_used: true }
        });
        anchor.is_used = true;
        anchor.awaited.is_none()
    }

    /// The centre for a viewer who is in `patch`. The mirror takes a margin of one patch, so a view follows a walk
    /// at once. After a jump it stays where it was until its bounds can be kept in the new place.
    pub fn centre_for(&mut self, now: Time, centre: Option<Patch>, patch: Patch, rules: ViewRules) -> Option<Patch> {
        let is_ready = self.hold(now, patch, rules);
        let is_a_step = centre
            .is_some_and(|centre| centre != patch && self.hold(now, centre, rules) && centre.distance(patch) == 1);
        if is_ready || is_a_step { Some(patch) } else { centre }
    }

    pub fn start_tick(&mut self, now: Time, mirror: &Mirror, rules: ViewRules) {
        self.frames.clear();
        self.frame_bytes.clear();
        for (&patch, anchor) in &mut self.anchors {
            let is_whole = |mark| mirror.is_whole(mark, PatchRect::around(patch, rules.radius + 1));
            anchor.awaited.take_if(|(since, mark)| mark.is_some_and(is_whole) || now - *since > WHOLE_WAIT);
        }
    }

    /// Both centres must have been passed to [`centre_for`](Self::centre_for) in this tick.
    pub fn frame(&mut self, tick: Tick, before: Option<Patch>, centre: Patch, mirror: &mut Mirror) -> &[u8] {
        let range = self.frames.entry((before, centre)).or_insert_with(|| {
            let nothing = Interest::default();
            let view = |centre: Option<Patch>| {
                centre.and_then(|at| self.anchors.get(&at)).map_or(&nothing, |anchor| &anchor.view)
            };
            self.batches.clear();
            mirror.publisher().write(view(before), view(Some(centre)), &mut self.batches);
            let start = self.frame_bytes.len();
            ToClient::Frame { tick, batches: &self.batches }.write(&mut self.frame_bytes);
            start..self.frame_bytes.len()
        });
        &self.frame_bytes[range.clone()]
    }

    /// Tells the mirror what the views need now.
    pub fn finish_tick(&mut self, mirror: &mut Mirror, rules: ViewRules) {
        let before = self.anchors.len();
        self.anchors.retain(|_, anchor| std::mem::take(&mut anchor.is_used));
        if std::mem::take(&mut self.has_new_anchor) || self.anchors.len() < before {
            mirror.set_interest(Interest::of(self.anchors.keys().flat_map(|&patch| rules.rects(patch, 1))));
        }
    }

    /// The mirror has now asked for all that [`finish_tick`](Self::finish_tick) told it.
    pub fn note_asked(&mut self, mark: Mark) {
        for (_, asked) in self.anchors.values_mut().filter_map(|anchor| anchor.awaited.as_mut()) {
            asked.get_or_insert(mark);
        }
    }
}
