//! `pathrule activity --team`.

use std::marker::PhantomData;

use anyhow::Result;

use crate::core::knowledge::Id;
use crate::core::team::api::{List, MAX_PAGE};
use crate::core::team::feed::Activity;
use crate::roles::cli::output::{DIM, PATH, PLAIN};
use crate::roles::cli::{Context, view};

pub fn run(context: &mut Context, limit: usize) -> Result<()> {
    let ((project, link, remote), mut entries, mut next) = (super::shared(context)?, Vec::new(), Some(0));
    while let Some(offset) = next.filter(|_| entries.len() < limit) {
        let size = (limit - entries.len()).min(MAX_PAGE as usize) as u32;
        let page =
            remote.call(&[&link.id], &List::<Activity> { offset, limit: Some(size), of: PhantomData })?;
        entries.extend(page.items);
        next = page.next.filter(|next| *next > offset);
    }
    let title = |id: &String| {
        let item =
            project.store.item_by_id(project.workspace().num, &Id::from_stored(id.clone())).ok().flatten();
        item.map_or_else(|| id.clone(), |item| item.head.content.title)
    };
    let columns = [
        ("WHEN", DIM),
        ("WHO", PLAIN),
        ("CLIENT", PLAIN),
        ("MOMENT", PLAIN),
        ("PATH", PATH),
        ("ITEM OR NOTE", PLAIN),
    ];
    context.listing(entries, "The server has no activity yet.", columns, |entry| {
        let what = entry.item.as_ref().map(title).or(entry.note.clone());
        let [who, path, what] =
            [entry.email.clone(), entry.path.clone(), what].map(Option::unwrap_or_default);
        [view::time(entry.at), who, entry.client.clone(), entry.moment.clone(), path, what]
    })
}
