//! Pathrule: memories, rules and skills attached to paths, delivered to AI coding agents.
//!
//! The modules are layers, listed from the top. Each imports only from those below it.

pub mod roles;

pub mod features;

pub mod store;

pub mod platform;

pub mod core;
