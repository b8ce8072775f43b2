//! Turns text into vectors that are near each other when the texts mean alike.

pub mod bert;
pub mod index;
mod matrix;
pub mod passages;
mod pointwise;
