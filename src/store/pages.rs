//! Lists active items a page at a time. A page costs the same however far into the list it is.

use anyhow::Result;
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::Store;
use crate::core::knowledge::{Item, ItemNum, Kind, WorkspaceNum, WorkspacePath};
use crate::core::routing::route::{Filing, Standing, Tier};

/// The index entry of the last item of a page: a kind or a route's key, then the rest of a route.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Cursor(String, String, u32, u32);

/// Where few items are of the kind, a page comes short and the next goes on from there.
const MAX_SCANNED_ROUTES: usize = 3_000;

pub struct Page {
    pub items: Vec<Item>,
    pub next: Option<Cursor>,
}

impl Store {
    /// By kind, then oldest first.
    pub fn page(
        &self,
        workspace: WorkspaceNum,
        kind: Option<Kind>,
        after: &Cursor,
        size: usize,
    ) -> Result<Page> {
        let sql = "SELECT num FROM items INDEXED BY items_by_kind WHERE workspace = ? AND kind = ? AND num > ? \
                   AND deleted_at IS NULL AND superseded_by IS NULL ORDER BY num LIMIT ?";
        let (mut statement, mut found) = (self.connection.prepare_cached(sql)?, Vec::new());
        let kinds = Kind::WORDS.iter().skip_while(|word| !after.0.is_empty() && **word != after.0);
        for word in kinds.filter(|word| kind.is_none_or(|kind| kind.as_str() == **word)) {
            let (from, wanted) =
                (if *word == after.0 { after.3 } else { 0 }, (size + 1 - found.len()) as u32);
            for num in
                statement.query_map(params![workspace, word, from, wanted], |row| row.get::<_, ItemNum>(0))?
            {
                let item = self.item(num?)?;
                found.extend(
                    item.map(|item| (Cursor((*word).to_owned(), String::new(), 0, item.num.0), item)),
                );
            }
        }
        Ok(Page::of(found, size))
    }

    /// The items attached at or below the path, by where they are attached.
    pub fn page_under(
        &self,
        workspace: WorkspaceNum,
        path: &WorkspacePath,
        kind: Option<Kind>,
        after: &Cursor,
        size: usize,
    ) -> Result<Page> {
        let sql = "SELECT key, glob, standing, item FROM routes \
                   WHERE workspace = ? AND (key, glob, standing, item) > (?, ?, ?, ?) AND key <= ?";
        let (first_below, last) = Filing::keys_below(path);
        let is_under = |key: &str| key == path.as_str() || (first_below.as_str()..=&last).contains(&key);
        let start = if after.0.as_str() < path.as_str() {
            &Cursor(path.to_string(), String::new(), 0, 0)
        } else {
            after
        };
        let mut statement = self.connection.prepare_cached(sql)?;
        let (mut rows, mut found) =
            (statement.query(params![workspace, start.0, start.1, start.2, start.3, last])?, Vec::new());
        let mut scanned = 0;
        while let Some(row) = rows.next()?.filter(|_| found.len() <= size) {
            let (cursor, standing): (_, Standing) =
                (Cursor(row.get(0)?, row.get(1)?, row.get(2)?, row.get(3)?), row.get(2)?);
            scanned += 1;
            if scanned > MAX_SCANNED_ROUTES && found.len() < size {
                let next = Some(Cursor(cursor.0, cursor.1, cursor.2, cursor.3 - 1));
                return Ok(Page { next, ..Page::of(found, size) });
            }
            if !is_under(&cursor.0)
                || standing.tier == Tier::Superseded
                || kind.is_some_and(|kind| kind != standing.kind)
            {
                continue;
            }
            // An item with several scopes is listed at the first.
            let is_first = |item: &Item| {
                let filings = item
                    .content()
                    .scopes
                    .iter()
                    .flat_map(|scope| scope.patterns())
                    .map(|pattern| Filing::of(&pattern));
                filings
                    .filter(|filing| is_under(&filing.key))
                    .all(|filing| (&filing.key, &filing.glob) >= (&cursor.0, &cursor.1))
            };
            let item = self.item(ItemNum(cursor.3))?.filter(is_first);
            found.extend(item.map(|item| (cursor, item)));
        }
        Ok(Page::of(found, size))
    }
}

impl Page {
    /// `found` has one more than `size` if there is a next page.
    fn of(found: Vec<(Cursor, Item)>, size: usize) -> Self {
        let next = (found.len() > size).then(|| found[size - 1].0.clone());
        Self { items: found.into_iter().take(size).map(|(_, item)| item).collect(), next }
    }
}
