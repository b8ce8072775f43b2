//! Applies the checks of rules: to an agent's call, to a diff, and to a sample.

mod call;
pub mod diff;
mod examiner;
mod required;
pub mod sample;
mod tamper;
mod verdict;

pub use call::Guard;
pub use examiner::{Examiner, Finding};
pub use verdict::{Cited, Verdict};
