//! Writes every item that is not deleted, oldest first.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::core::knowledge::record::Record;
use crate::core::knowledge::{Content, Id, Item, Kind, Status, markdown};
use crate::features::disk::read_text;
use crate::features::project::Project;
use crate::store::ItemFilter;

pub fn to_lines(project: &Project, with_personal: bool, output: &mut impl Write) -> Result<()> {
    each_record(project, with_personal, |record| Ok(writeln!(output, "{}", serde_json::to_string(&record)?)?))
}

/// Returns how many items it wrote. Files of an earlier export are replaced or removed; others stay.
pub fn to_folder(project: &Project, with_personal: bool, folder: &Path) -> Result<usize> {
    let mut earlier = earlier_files(project, folder)?;
    let (mut written, mut stale) = (0, HashSet::new());
    each_record(project, with_personal, |record| {
        let id = record.id.as_ref().context("an exported item has no id")?;
        let own = earlier.remove(id).unwrap_or_default();
        let slug = markdown::slug(&record.content);
        let names =
            [slug.clone(), format!("{slug}-{}", Id::of(id).short()), format!("{slug}-{}", Id::of(id))];
        let path = |name: &String| match record.content.kind {
            Kind::Skill => folder.join(format!("skills/{name}/SKILL.md")),
            Kind::Rule => folder.join(format!("rules/{name}.md")),
            Kind::Memory => folder.join(format!("memories/{name}.md")),
        };
        let name = names.iter().find(|name| own.contains(&path(name)));
        let name = name.or_else(|| names.iter().find(|name| path(name).symlink_metadata().is_err()));
        let name = name.with_context(|| format!("{} is in the way", path(&names[2]).display()))?;
        let (path, text) = (path(name), markdown::write(&record, name)?);
        let write = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text));
        write.with_context(|| format!("cannot write {}", path.display()))?;
        stale.extend(own.into_iter().filter(|other| *other != path));
        written += 1;
        Ok(())
    })?;
    for path in stale.into_iter().chain(earlier.into_values().flatten()) {
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        let _ = path.parent().map(fs::remove_dir);
    }
    Ok(written)
}

/// The files in the folder that hold a version of an item. One with edits of its own is an error.
fn earlier_files(project: &Project, folder: &Path) -> Result<HashMap<Id, Vec<PathBuf>>> {
    let (store, mut files) = (&project.store, HashMap::<_, Vec<_>>::new());
    let entries =
        ["rules", "memories", "skills"].map(|kind| walkdir::WalkDir::new(folder.join(kind)).max_depth(2));
    for path in entries
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.into_path())
    {
        let Ok(Some(Record { id: Some(id), content })) =
            read_text(&path).and_then(|text| markdown::read(&text))
        else {
            continue;
        };
        let Some(item) = store.item_by_id(project.workspace().num, &id)? else { continue };
        let is_same =
            |known: &Content| Content { supersedes: known.supersedes.clone(), ..content.clone() } == *known;
        ensure!(
            store.versions(item.num)?.iter().any(|version| is_same(&version.content)),
            "{} has edits that are not imported; import it or move it away. Nothing was written",
            path.display()
        );
        files.entry(id).or_default().push(path);
    }
    Ok(files)
}

fn each_record(
    project: &Project,
    with_personal: bool,
    mut visit: impl FnMut(Record) -> Result<()>,
) -> Result<()> {
    let (store, filter) =
        (&project.store, ItemFilter { kind: None, statuses: &[Status::Active, Status::Superseded] });
    store.reading(|| {
        store.each_item(project.workspace().num, filter, |item| {
            if with_personal || !item.content().personal {
                visit(Record { content: exported(project, &item, with_personal)?, id: Some(item.id) })?;
            }
            Ok(ControlFlow::Continue(()))
        })
    })
}

/// An export has to stand alone, so an item in it supersedes the nearest one that is in it too.
pub(super) fn exported(project: &Project, item: &Item, with_personal: bool) -> Result<Content> {
    let mut old =
        item.content().supersedes.as_ref().map_or(Ok(None), |_| project.store.live_predecessor(item.num))?;
    while let Some(left_out) = old.as_ref().filter(|old| !with_personal && old.content().personal) {
        old = project.store.live_predecessor(left_out.num)?;
    }
    Ok(Content { supersedes: old.map(|old| old.id), ..item.content().clone() })
}
