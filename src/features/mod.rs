//! The use cases. Each exists once, and every role calls it.

pub mod authoring;
pub mod call;
pub mod clients;
pub mod daemon;
pub mod delivery;
pub mod disk;
pub mod doctor;
pub mod explain;
pub mod git;
pub mod guard;
pub mod home;
pub mod instructions;
pub mod locate;
pub mod mcp;
pub mod network;
pub mod project;
pub mod reach;
pub mod relevance;
pub mod semantic;
pub mod server;
pub mod setup;
pub mod suggestions;
pub mod team;
pub mod trail;
pub mod transfer;
pub mod workspaces;
