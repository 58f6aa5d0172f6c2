//! Where to cut a cell in two. The coordinator decides when to, and checks each answer.
//!
//! Internal to pvw. What the crate `pvw` re-exports is kept compatible.

mod flow;
mod median;
mod problem;

pub use median::Median;
pub use problem::{Cut, Problem, Side, Spot, Tie};

use std::sync::Arc;

/// A way to choose borders. It runs on the coordinator's thread, so it should take no more than a few milliseconds.
pub trait Partitioner: Send + Sync + 'static {
    /// What the setting `partition.partitioner` calls it.
    fn name(&self) -> &str;

    /// `None` leaves the cell, or its border, as it is. So does a cut outside the cell, and a panic.
    fn cut(&self, problem: &Problem) -> Option<Cut>;
}

/// The partitioners that a program has, by name.
#[derive(Clone)]
pub struct Partitioners(Vec<Arc<dyn Partitioner>>);

impl Default for Partitioners {
    fn default() -> Self {
        Self(vec![Arc::new(flow::Flow), Arc::new(Median)])
    }
}

impl Partitioners {
    /// In place of any that has its name.
    pub fn add(&mut self, partitioner: impl Partitioner) {
        self.0.retain(|other| !other.name().eq_ignore_ascii_case(partitioner.name()));
        self.0.push(Arc::new(partitioner));
    }

    fn names(&self) -> Vec<&str> {
        self.0.iter().map(|partitioner| partitioner.name()).collect()
    }

    pub fn get(&self, name: &str) -> Result<&dyn Partitioner, String> {
        let found = self.0.iter().find(|partitioner| partitioner.name().eq_ignore_ascii_case(name));
        let unknown = || format!("there is no partitioner {name:?}; use one of: {}", self.names().join(", "));
        found.map(|found| &**found).ok_or_else(unknown)
    }
}

impl std::fmt::Debug for Partitioners {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.names().fmt(f)
    }
}

#[cfg(test)]
mod tests;
