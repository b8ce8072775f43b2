//! The logic that needs no I/O: what knowledge is, what an agent's call does, and what to tell it.

pub mod action;
pub mod assist;
pub mod guard;
pub mod instructions;
pub mod knowledge;
pub mod meaning;
pub mod routing;
pub mod signals;
pub mod team;
pub mod text;
pub mod upkeep;
