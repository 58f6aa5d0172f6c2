//! Whole-cluster tests, in one binary: simulated, and with real processes and sockets.

mod real;
mod simulated;
