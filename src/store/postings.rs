//! Keeps the word index.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use rusqlite::{OptionalExtension, params};

use super::Store;
use crate::core::knowledge::{Content, ItemNum, WorkspaceNum};
use crate::core::routing::postings::{self, CHUNK_POSTINGS, Posting, PostingList, Weight};

/// Bounds the memory of a large import, at eight bytes each.
const MAX_PENDING_POSTINGS: usize = 4 << 20;

impl Store {
    /// `None` if more than `limit` items hold the term.
    pub fn postings(&self, workspace: WorkspaceNum, term: &str, limit: usize) -> Result<Option<PostingList>> {
        let mut statement = self.connection.prepare_cached(
            "SELECT chunk FROM postings WHERE workspace = ? AND term = ? ORDER BY first_item",
        )?;
        let mut rows = statement.query(params![workspace, term])?;
        let mut list = PostingList::default();
        while let Some(row) = rows.next()? {
            list.push(row.get_ref(0)?.as_blob()?);
            if list.items() > limit {
                return Ok(None);
            }
        }
        Ok(Some(list))
    }

    /// A few indexed terms that start with `prefix`.
    pub fn terms_starting_with(&self, workspace: WorkspaceNum, prefix: &str) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT term FROM postings WHERE workspace = ?1 AND term > ?2 AND term < ?2 || char(1114111) LIMIT 8";
        let mut statement = self.connection.prepare_cached(sql)?;
        Ok(statement.query_map(params![workspace, prefix], |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}

/// An item's new weight for one term, or `None` if it no longer holds the term.
type Update = (ItemNum, Option<Weight>);

/// Collects changes by term, so that an import rewrites each chunk once and not once an item.
pub(super) struct IndexChanges {
    workspace: WorkspaceNum,
    updates: HashMap<String, Vec<Update>>,
    pending: usize,
    items: i64,
    length: i64,
}

impl IndexChanges {
    pub fn new(workspace: WorkspaceNum) -> Self {
        Self { workspace, updates: HashMap::new(), pending: 0, items: 0, length: 0 }
    }

    pub fn replace(
        &mut self,
        store: &Store,
        item: ItemNum,
        old: Option<&Content>,
        new: Option<&Content>,
    ) -> Result<()> {
        let (mut old_terms, old_length) = old.map(postings::weigh).unwrap_or_default();
        let (mut new_terms, new_length) = new.map(postings::weigh).unwrap_or_default();
        self.items += i64::from(new.is_some()) - i64::from(old.is_some());
        self.length += i64::from(new_length) - i64::from(old_length);
        if !old_terms.is_empty() {
            new_terms.retain(|term, weight| old_terms.remove(term) != Some(*weight));
        }
        let removed = old_terms.into_keys().map(|term| (term, None));
        for (term, weight) in removed.chain(new_terms.into_iter().map(|(term, weight)| (term, Some(weight))))
        {
            self.updates.entry(term).or_default().push((item, weight));
            self.pending += 1;
        }
        if self.pending > MAX_PENDING_POSTINGS { self.flush(store) } else { Ok(()) }
    }

    pub fn flush(&mut self, store: &Store) -> Result<()> {
        let Self { workspace, updates, items, length, .. } =
            std::mem::replace(self, Self::new(self.workspace));
        // In the order of the table, so that each of its pages is visited once.
        for (term, mut updates) in BTreeMap::from_iter(updates) {
            updates.sort_by_key(|(item, _)| *item);
            let mut rest = &updates[..];
            while !rest.is_empty() {
                rest = rewrite_chunk(store, workspace, &term, rest)?;
            }
        }
        let sql = "UPDATE workspaces SET indexed_items = indexed_items + ?, indexed_length = indexed_length + ? WHERE num = ?";
        store.connection.prepare_cached(sql)?.execute(params![items, length, workspace])?;
        Ok(())
    }
}

/// Applies the updates that fall in the chunk of the first one, and returns the others.
fn rewrite_chunk<'a>(
    store: &Store,
    workspace: WorkspaceNum,
    term: &str,
    updates: &'a [Update],
) -> Result<&'a [Update]> {
    let (connection, first) = (&store.connection, updates[0].0);
    let sql = "SELECT min(first_item) FROM postings WHERE workspace = ? AND term = ? AND first_item > ?";
    let next: Option<ItemNum> =
        connection.prepare_cached(sql)?.query_row(params![workspace, term, first], |row| row.get(0))?;
    let (here, rest) =
        updates.split_at(updates.partition_point(|(item, _)| next.is_none_or(|next| *item < next)));

    let sql = "SELECT chunk FROM postings WHERE workspace = ? AND term = ? AND first_item <= ? ORDER BY first_item DESC LIMIT 1";
    let chunk: Option<Vec<u8>> = connection
        .prepare_cached(sql)?
        .query_row(params![workspace, term, first], |row| row.get(0))
        .optional()?;
    let mut merged: Vec<Posting> = postings::decode(chunk.as_deref().unwrap_or_default()).collect();
    let old_first = merged.first().map(|posting| posting.item);
    for &(item, weight) in here {
        let at = merged.partition_point(|posting| posting.item < item);
        let replaced = usize::from(merged.get(at).is_some_and(|posting| posting.item == item));
        merged.splice(at..at + replaced, weight.map(|weight| Posting { item, weight }));
    }

    if old_first.is_some() && old_first != merged.first().map(|posting| posting.item) {
        let sql = "DELETE FROM postings WHERE workspace = ? AND term = ? AND first_item = ?";
        connection.prepare_cached(sql)?.execute(params![workspace, term, old_first])?;
    }
    for chunk in merged.chunks(CHUNK_POSTINGS) {
        (connection.prepare_cached("INSERT OR REPLACE INTO postings VALUES (?, ?, ?, ?)")?)
            .execute(params![workspace, term, chunk[0].item, postings::encode(chunk)])?;
    }
    Ok(rest)
}
