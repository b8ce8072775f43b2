//! Applies the checks of rules: to an agent's call, to a diff, and to a sample.

pub mod call;
pub mod diff;
mod examiner;
pub mod sample;
mod tamper;

pub use examiner::{Examiner, Finding};
