//! What a client has loaded from instruction files by itself, and so need not be sent.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::core::knowledge::VersionNum;
use crate::features::clients;
use crate::features::project::Place;
use crate::store::Store;

/// People delete a file once it is imported, or cut it down to a pointer. Its size shows that.
pub fn versions(store: &Store, place: &Place, client: &str) -> Result<BTreeSet<VersionNum>> {
    let size = |file: &str| {
        Some(place.on_this_disk(&place.here().join(&format!("/{file}"))?)?.metadata().ok()?.len())
    };
    let mut files = store.preloaded(place.workspace.num, client)?;
    files.retain(|loaded| {
        size(&loaded.file).is_some_and(|bytes| 2 * bytes >= loaded.bytes)
            && (loaded.entry == loaded.file || size(&loaded.entry).is_some())
            && clients::named(client)
                .is_some_and(|client| !client.passes_over(loaded, &|file| size(file).is_some()))
    });
    Ok(files.into_iter().flat_map(|loaded| loaded.versions).collect())
}
