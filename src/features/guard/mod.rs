//! Applies the checks of rules: to an agent's call, to a diff, and to a sample.

mod call;
pub mod diff;
mod examiner;
pub mod repository;
mod required;
pub mod sample;
mod tamper;
mod verdict;

pub use call::Guard;
pub use examiner::{Examiner, Finding};
pub use tamper::is_flag;
pub use verdict::{Cited, Verdict};
