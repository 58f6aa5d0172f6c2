//! A store that goes away, is replaced, or is damaged.
