//! What the trail shows: items that no agent gets, and strict rules that agents keep running into.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::ControlFlow;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use crate::core::knowledge::suggestion::Detector;
use crate::core::knowledge::{Content, Id, Item, Priority, VersionNum};
use crate::core::routing::reply::Form;
use crate::core::team::oversight::{ReadUnused, UNUSED_DAYS};
use crate::core::text::count;
use crate::core::upkeep::{Found, Patch};
use crate::features::home::Home;
use crate::features::project::Project;
use crate::features::team::Remote;
use crate::store::activity::Moment;

const MANY_DENIALS: usize = 5;
const DENIAL_DAYS: i64 = 30;

#[derive(Default)]
struct Denials {
    times: usize,
    sessions: HashSet<String>,
    paths: BTreeSet<String>,
}

pub fn find<'a>(
    project: &Project,
    home: &Home,
    items: &'a [Item],
    now: Timestamp,
    notes: &mut Vec<String>,
) -> Result<Vec<Found<'a>>> {
    let is_within =
        |time: Timestamp, days: i64| now.duration_since(time) < SignedDuration::from_hours(24 * days);
    let (mut delivered, mut denials, mut reaches_back) =
        (HashSet::new(), HashMap::<u32, Denials>::new(), false);
    project.store.each_event(project.workspace().num, |at, event| {
        reaches_back = !is_within(at, UNUSED_DAYS);
        for group in event.groups.iter().filter(|group| !reaches_back && group.form != Form::Title) {
            delivered.extend(group.versions.iter().copied().map(VersionNum));
            for version in
                group.versions.iter().filter(|_| group.moment == Moment::Denied && is_within(at, DENIAL_DAYS))
            {
                let denials = denials.entry(*version).or_default();
                denials.times += 1;
                denials.sessions.insert(event.session.clone());
                denials.paths.extend(group.reason.path.clone());
            }
        }
        Ok(if reaches_back { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    let mut found: Vec<Found> =
        items.iter().filter_map(|item| often_denied(item, denials.get(&item.head.num.0)?)).collect();

    // An item that is this old has had one version all the while. A check works without a delivery, and
    // so does a file that a client loads by itself.
    let is_idle = |item: &&Item| {
        let (content, is_old) = (item.content(), !is_within(item.head.at, UNUSED_DAYS));
        is_old
            && !delivered.contains(&item.head.num)
            && content.checks.is_empty()
            && content.equal_files().iter().all(|file| file.loaded_by.is_empty())
    };
    let (idle, link): (Vec<&Item>, _) =
        (items.iter().filter(is_idle).collect(), project.store.link(project.workspace().num)?);
    let unused_by_team: HashSet<Id> =
        match link.as_ref().filter(|_| idle.iter().any(|item| !item.content().personal)) {
            None => HashSet::new(),
            Some(link) => match Remote::new(home, &link.server).impatient().call(&[&link.id], &ReadUnused {})
            {
                Ok(unused) => unused.items.into_iter().collect(),
                Err(error) => {
                    notes.push(format!("the team's unused items were not looked for: {error}"));
                    HashSet::new()
                }
            },
        };
    // Without a trail of the whole time, or with no work in it, silence says nothing.
    let is_telling = reaches_back && !delivered.is_empty();
    let is_unused = |item: &&Item| {
        if link.is_some() && !item.content().personal {
            unused_by_team.contains(&item.id)
        } else {
            is_telling
        }
    };
    found.extend(idle.into_iter().filter(is_unused).map(|item| {
        let reason = format!(
            "No agent has been sent it in {UNUSED_DAYS} days. Delete it, or move it to where it is needed."
        );
        let evidence = format!(
            "It was last written on {}, and agents have been sent other items since.",
            item.head.at.strftime("%F")
        );
        Found::about(item, Detector::Unused, (), reason)
            .because([evidence])
            .patched(item.content().supersedes.is_none().then_some(Patch::Delete))
    }));
    Ok(found)
}

fn often_denied<'a>(item: &'a Item, Denials { times, sessions, paths }: &Denials) -> Option<Found<'a>> {
    let content = item.content();
    let (advice, patch) = match content.priority {
        Some(Priority::High) => ("Say in it what to do instead, or narrow its checks.", None),
        _ => (
            "With a high priority, they read it before their first write.",
            Some(Patch::Edit(Content { priority: Some(Priority::High), ..content.clone() }.into())),
        ),
    };
    let evidence = format!(
        "It denied {times} calls in {} in the last {DENIAL_DAYS} days.",
        count(sessions.len(), "conversation")
    );
    let found =
        Found::about(item, Detector::OftenDenied, (), format!("Agents break it again and again. {advice}"));
    (*times >= MANY_DENIALS).then(|| {
        found
            .because([evidence].into_iter().chain(paths.iter().take(3).map(|path| format!("At {path}"))))
            .patched(patch)
    })
}
