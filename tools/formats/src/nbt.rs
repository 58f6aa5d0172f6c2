//! Reads Minecraft's tagged values, within a limit.

use anyhow::{Context, Result, ensure};
use std::io::Read;
use valence_nbt::{Compound, List, Value};

pub(crate) fn read(inflated: impl Read, limit: u64) -> Result<Compound> {
    let mut bytes = Vec::new();
    inflated.take(limit + 1).read_to_end(&mut bytes).context("it is cut short or damaged")?;
    ensure!(bytes.len() as u64 <= limit, "it inflates past the limit of {} MiB", limit >> 20);
    Ok(valence_nbt::from_binary::<String>(&mut &bytes[..]).context("it is not valid NBT")?.0)
}

/// Each gives `None` for a field that is missing, or of another type.
pub(crate) trait Fields {
    fn field(&self, name: &str) -> Option<&Value>;

    fn number(&self, name: &str) -> Option<i64> {
        self.field(name)?.as_i64()
    }

    fn text(&self, name: &str) -> Option<&str> {
        if let Value::String(text) = self.field(name)? { Some(text) } else { None }
    }

    fn compound(&self, name: &str) -> Option<&Compound> {
        if let Value::Compound(compound) = self.field(name)? { Some(compound) } else { None }
    }

    fn compounds(&self, name: &str) -> Option<&[Compound]> {
        if let Value::List(List::Compound(all)) = self.field(name)? { Some(all) } else { None }
    }

    fn bytes(&self, name: &str) -> Option<&[i8]> {
        if let Value::ByteArray(bytes) = self.field(name)? { Some(bytes) } else { None }
    }

    fn longs(&self, name: &str) -> Option<&[i64]> {
        if let Value::LongArray(longs) = self.field(name)? { Some(longs) } else { None }
    }

    fn place(&self, name: &str) -> Option<[i64; 3]> {
        if let Value::IntArray(parts) = self.field(name)? { Some(parts.first_chunk()?.map(i64::from)) } else { None }
    }
}

impl Fields for Compound {
    fn field(&self, name: &str) -> Option<&Value> {
        self.get(name)
    }
}
