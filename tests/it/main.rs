//! The one integration test binary. Every run of the product has a temporary home and a cleared
//! environment.

mod activity;
mod authoring;
mod concurrency;
mod delivery;
mod docs;
mod explain;
mod hook_input;
mod import;
mod layers;
mod prompts;
mod properties;
mod real_clients;
mod setup;
mod shell;
mod support;
mod workspaces;
