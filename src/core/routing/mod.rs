//! Which items an agent gets, in which order and in which words.

pub mod capture;
pub mod ledger;
pub mod likeness;
pub mod postings;
pub mod prompt;
pub mod rank;
pub mod recent;
pub mod reply;
pub mod route;
pub mod wording;
pub mod words;
