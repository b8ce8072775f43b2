//! Items in and out, whole: as JSON Lines, or as one Markdown file each.

mod batch;
mod export;

pub use batch::{Batch, Report};
pub use export::{to_folder, to_lines};
