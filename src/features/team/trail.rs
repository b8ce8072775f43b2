//! Sends the activity trail: ids, paths and agents' notes, and nothing about a personal item.

use anyhow::Result;
use jiff::Timestamp;

use super::replica::Replica;
use crate::core::knowledge::{Id, VersionNum};
use crate::core::team::api::MAX_PAGE;
use crate::core::team::feed::{Activity, PushActivity};
use crate::store::Store;
use crate::store::activity::{Event, Moment};

const EVENTS_PER_BATCH: u32 = 200;

pub fn push(Replica { store, workspace, upstream, link, .. }: &mut Replica) -> Result<()> {
    loop {
        let read =
            || Ok((store.events_after(*workspace, link.trail, EVENTS_PER_BATCH)?, store.end_of_trail()?));
        let ((events, end), mut entries) = (store.reading(read)?, Vec::new());
        let Some((num, at, _)) = events.last() else {
            // Past other workspaces' events too, which each look would read again.
            let has_moved = std::mem::replace(&mut link.trail, end) != end;
            return if has_moved { store.save_link(*workspace, link) } else { Ok(()) };
        };
        for (num, at, event) in &events {
            entries.extend(store.reading(|| entries_of(store, *num, *at, event))?);
        }
        while !entries.is_empty() {
            let entries = entries.drain(..entries.len().min(MAX_PAGE as usize)).collect();
            upstream.push_activity(&link.id, PushActivity { entries })?;
        }
        link.trail = (*num, *at);
        store.save_link(*workspace, link)?;
    }
}

fn entries_of(store: &Store, num: i64, at: Timestamp, event: &Event) -> Result<Vec<Activity>> {
    // The same whenever it is sent, so a repeat adds nothing.
    let entry = |ordinal: usize, moment: Moment| Activity {
        id: Id::of(&(num, at, &event.session, ordinal)),
        at,
        email: None,
        client: event.client.clone(),
        session: Id::of(&event.session).to_string(),
        moment: moment.as_str().to_owned(),
        item: None,
        form: None,
        path: None,
        note: None,
    };
    let noted = event.note.iter().map(|note| Activity {
        path: note.paths.first().cloned(),
        note: Some(note.summary.clone()),
        ..entry(0, Moment::Logged)
    });
    let mut entries: Vec<Activity> = noted.collect();
    let sent =
        event.groups.iter().flat_map(|group| group.versions.iter().map(move |version| (group, *version)));
    for (ordinal, (group, version)) in (1..).zip(sent) {
        let Some((item, _)) =
            store.version(VersionNum(version))?.filter(|(_, version)| !version.content.personal)
        else {
            continue;
        };
        let path = group.reason.path.clone().or_else(|| group.reason.scope.clone());
        entries.push(Activity {
            item: Some(item.to_string()),
            form: Some(group.form.as_str().to_owned()),
            path,
            ..entry(ordinal, group.moment)
        });
    }
    Ok(entries)
}
