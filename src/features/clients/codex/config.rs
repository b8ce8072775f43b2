//! Edits `config.toml` in place.

use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Table, TableLike};

use crate::features::setup::{Edits, Source};

pub fn open(edits: &Edits, path: &Path) -> Result<(Source, DocumentMut)> {
    let source = edits.read(path)?;
    let document = source.text.parse().with_context(|| format!("{} is not valid TOML", path.display()))?;
    Ok((source, document))
}

/// `untouched` is the document as the library wrote it before any change.
pub fn save(edits: &mut Edits, source: &Source, untouched: &str, document: &DocumentMut, change: &str) {
    let text = document.to_string();
    if text != untouched {
        // The library writes `\n` alone, whatever it read.
        let text = if source.text.contains("\r\n") {
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            text
        };
        edits.write(source, text, change);
    }
}

/// Returns the user's comments that stood above the entry.
pub fn remove(parent: &mut dyn TableLike, key: &str) -> String {
    let removed = parent.remove(key);
    let above = removed.as_ref().and_then(|entry| entry.as_table()?.decor().prefix()?.as_str());
    above.filter(|text| text.contains('#')).unwrap_or_default().to_owned()
}

/// The table under `key`, which is added if it is missing. It is written only once it has entries.
pub fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Option<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut table = Table::new();
        table.set_implicit(true);
        parent.insert(key, Item::Table(table));
    }
    parent.get_mut(key)?.as_table_like_mut()
}
