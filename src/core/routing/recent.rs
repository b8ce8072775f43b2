//! Where an agent has been working, which says what a vague prompt is probably about.

use crate::core::knowledge::{Scope, WorkspacePath};

const MAX_FOLDERS: usize = 6;
const MAX_PATH_BYTES: usize = 300;
/// Each earlier folder counts this much of the one after it.
const FADING: f32 = 0.8;
/// A file type says less than a folder.
const BY_GLOB: f32 = 0.5;

/// Keeps one path of each of the last few folders, latest first.
pub fn note(recent: &mut Vec<WorkspacePath>, path: &WorkspacePath) {
    fn folder(path: &WorkspacePath) -> &str {
        path.as_str().rsplit_once('/').map_or("", |(folder, _)| folder)
    }
    // Unchanged, the ledger need not be written.
    let is_same_place =
        recent.first().is_some_and(|last| folder(last) == folder(path) && !folder(path).is_empty());
    if !is_same_place && path.names().next().is_some() && path.as_str().len() <= MAX_PATH_BYTES {
        recent.retain(|earlier| earlier != path);
        recent.insert(0, path.clone());
        recent.truncate(MAX_FOLDERS);
    }
}

/// From 0 to 1: how much of a scope's way from the root it shares with a recent path.
pub fn nearness(scopes: &[Scope], recent: &[WorkspacePath]) -> f32 {
    let to_path = |scope: &Scope, path: &WorkspacePath| {
        let names: Vec<&str> = scope.as_str().split('/').filter(|name| !name.is_empty()).collect();
        match names.iter().zip(path.names()).take_while(|(own, other)| *own == other).count() {
            0 if !names.is_empty() && scope.covers(path) => BY_GLOB,
            0 => 0.0,
            shared => shared as f32 / names.len() as f32,
        }
    };
    let weighted = recent
        .iter()
        .zip(0..)
        .flat_map(|(path, age)| scopes.iter().map(move |scope| to_path(scope, path) * FADING.powi(age)));
    weighted.fold(0.0, f32::max)
}
