//! `pathrule activity --team`.

use anyhow::Result;

use crate::core::knowledge::Id;
use crate::core::team::feed::Activity;
use crate::roles::cli::output::{DIM, PATH, PLAIN};
use crate::roles::cli::{Context, view};

pub fn run(context: &mut Context, limit: usize) -> Result<()> {
    let (project, link, remote) = super::shared(context)?;
    let entries: Vec<Activity> = remote.list_first(&[&link.id], limit)?;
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
