//! This tick's batches for views that keep a patch on the same terms. Those are nearly all that a proxy writes.
//!
//! A table's parts lie all over memory, so each batch is put together once, and copied from here after that.

use crate::interest::Terms;

#[derive(Clone, Copy, Debug, Default)]
enum Span {
    #[default]
    Unknown,
    /// Where it starts and ends, and whether it is only for views that also have all the patches around.
    Known(u32, u32, bool),
}

#[derive(Debug, Default)]
pub(super) struct Repeats {
    /// For all terms that a view has had in this tick, by table.
    spans: Vec<(Terms, Vec<Span>)>,
    bytes: Vec<u8>,
}

impl Repeats {
    pub fn clear(&mut self) {
        self.spans.clear();
        self.bytes.clear();
    }

    /// From its flags on. It is empty if there is nothing to send.
    #[inline]
    pub fn get(&self, table: usize, terms: Terms, is_surrounded: impl FnOnce() -> bool) -> Option<&[u8]> {
        let (_, spans) = self.spans.iter().find(|(each, _)| *each == terms)?;
        let Span::Known(start, end, is_brief) = *spans.get(table)? else { return None };
        (!is_brief || is_surrounded()).then(|| &self.bytes[start as usize..end as usize])
    }

    pub fn keep(&mut self, table: usize, terms: Terms, batch: &[u8], is_brief: bool) {
        let (start, end) = (self.bytes.len(), self.bytes.len() + batch.len());
        let Ok(end) = u32::try_from(end) else { return };
        let index = self.spans.iter().position(|(each, _)| *each == terms).unwrap_or_else(|| {
            self.spans.push((terms, Vec::new()));
            self.spans.len() - 1
        });
        let spans = &mut self.spans[index].1;
        spans.resize(spans.len().max(table + 1), Span::Unknown);
        spans[table] = Span::Known(start as u32, end, is_brief);
        self.bytes.extend_from_slice(batch);
    }
}
