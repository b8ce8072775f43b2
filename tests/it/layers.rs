//! The shape of the source.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::PROJECT;

/// From the bottom.
const LAYERS: [&str; 5] = ["core", "platform", "store", "features", "roles"];
const INPUT_AND_OUTPUT: &[&str] = &[
    "std::fs",
    "std::io",
    "std::env",
    "std::net",
    "std::process",
    "std::{",
    "rusqlite",
    "::now()",
    "println!",
    "metadata()",
    ".is_dir()",
    ".exists()",
];

fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| {
        if path.is_dir() { sources(&path) } else { vec![(path.clone(), fs::read_to_string(path).unwrap())] }
    };
    paths
        .flat_map(read)
        .filter(|(path, _)| path.extension().is_some_and(|extension| extension == "rs"))
        .collect()
}

/// What the file at this path below `src` does that its layer may not.
fn violations(path: &Path, text: &str) -> Vec<String> {
    let top = Path::new(path.iter().next().unwrap()).file_stem().unwrap();
    let layer = LAYERS
        .iter()
        .position(|layer| top == *layer)
        .unwrap_or_else(|| panic!("{} is in no layer", path.display()));
    let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
    let mut forbidden = vec!["crate::{".to_owned()];
    for above in &LAYERS[layer + 1..] {
        forbidden.extend([format!("crate::{above}"), format!("{}{above}", "super::".repeat(depth))]);
    }
    forbidden.extend(INPUT_AND_OUTPUT.iter().filter(|_| layer == 0).map(|name| (*name).to_owned()));
    forbidden.retain(|name| text.contains(name));
    forbidden
}

#[test]
fn imports_point_down_and_the_core_does_no_input_or_output() {
    assert_eq!(
        violations(Path::new("store/a.rs"), "use crate::roles::x; use super::super::features;").len(),
        2
    );
    assert_eq!(violations(Path::new("core/a.rs"), "use std::fs;").len(), 1);
    let root = Path::new(PROJECT).join("src");
    for (path, text) in sources(&root) {
        assert!(text.starts_with("//! "), "{} does not say what it is for", path.display());
        if !path.ends_with("src/lib.rs") && !path.ends_with("src/main.rs") {
            assert_eq!(violations(path.strip_prefix(&root).unwrap(), &text), [""; 0], "{}", path.display());
        }
    }
}

#[test]
fn no_test_file_is_left_out() {
    let folder = Path::new(PROJECT).join("tests/it");
    let listed = fs::read_to_string(folder.join("main.rs")).unwrap();
    for (path, _) in sources(&folder).iter().filter(|(path, _)| path.parent() == Some(&folder)) {
        let name = path.file_stem().unwrap().to_string_lossy();
        assert!(name == "main" || listed.contains(&format!("mod {name};")), "{name} is not in main.rs");
    }
}
