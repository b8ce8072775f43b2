//! The one integration test binary. Every run of the product has a temporary home and a cleared
//! environment.

mod activity;
mod authoring;
mod check;
mod clients;
mod concurrency;
mod delivery;
mod docs;
mod explain;
mod guard;
mod guard_properties;
mod hook_input;
mod import;
mod layers;
mod prompts;
mod properties;
mod real_clients;
mod setup;
mod shell;
mod support;
mod tampering;
mod workspaces;
