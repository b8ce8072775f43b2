//! Items that say opposite things where both apply.

use std::collections::{HashMap, HashSet};

use super::claims::{Claims, Stance};
use super::{Found, named, reach};
use crate::core::guard::pattern::Pattern;
use crate::core::knowledge::suggestion::Detector;
use crate::core::knowledge::{Check, Item};

/// How many claims of one stance, on one topic and in one folder, the others are compared with.
const CLAIMS_A_STANCE: usize = 8;
const CLAIMS_A_CELL: usize = 4 * CLAIMS_A_STANCE;
/// Each distinct required command is tried against each distinct forbidden one.
const MAX_COMMANDS: usize = 2_000;

/// Claims are filed by topic and folder, so each looks only at its own folder and those above.
pub fn find(items: &[Item]) -> Vec<Found<'_>> {
    let claims: Vec<Claims> = items.iter().map(|item| Claims::of(item.content())).collect();
    let mut first_stances = HashMap::new();
    let all = || {
        claims.iter().enumerate().flat_map(|(item, claims)| claims.all.iter().map(move |claim| (item, claim)))
    };
    let disputed: HashSet<u64> = all()
        .filter(|(_, claim)| *first_stances.entry(claim.topic).or_insert(claim.stance) != claim.stance)
        .map(|(_, claim)| claim.topic)
        .collect();
    let disputed: Vec<_> = all().filter(|(_, claim)| disputed.contains(&claim.topic)).collect();
    let patterns: HashMap<usize, Vec<String>> = disputed
        .iter()
        .map(|(item, _)| *item)
        .collect::<HashSet<_>>()
        .into_iter()
        .map(|item| (item, reach::patterns(items[item].content())))
        .collect();

    let mut cells: HashMap<(u64, &str), Vec<(usize, Stance)>> = HashMap::new();
    for (at, (item, claim)) in disputed.iter().enumerate() {
        for pattern in &patterns[item] {
            let cell = cells.entry((claim.topic, reach::anchor(pattern))).or_default();
            let has_room = cell.len() < CLAIMS_A_CELL
                && cell.iter().filter(|(_, stance)| *stance == claim.stance).count() < CLAIMS_A_STANCE;
            cell.extend(has_room.then_some((at, claim.stance)));
        }
    }
    let (mut found, mut paired) = (between_checks(items), HashSet::new());
    for &(item, claim) in &disputed {
        let folders = patterns[&item].iter().flat_map(|pattern| reach::ancestors(reach::anchor(pattern)));
        for &(at, _) in folders.filter_map(|folder| cells.get(&(claim.topic, folder))).flatten() {
            let ((other, theirs), own) = (disputed[at], &claims[item]);
            let clashes = item != other && own.clashes(claim, &claims[other], theirs);
            if clashes
                && own.is_firm(claim, theirs.stance)
                && claims[other].is_firm(theirs, claim.stance)
                && paired.insert((item.min(other), item.max(other)))
                && reach::overlap(items[item].content(), items[other].content())
            {
                let mut sides = [(item, claim), (other, theirs)].map(|(item, claim)| {
                    (&items[item], claims[item].sentences[claim.sentence as usize].clone())
                });
                sides.sort_by_key(|(item, _)| (item.head.at, item.num));
                found.push(report(sides));
            }
        }
    }
    found
}

/// It is about the first, which is the older and so the likelier to be out of date.
fn report([(item, own), (other, theirs)]: [(&Item, String); 2]) -> Found<'_> {
    let reason = format!("It contradicts {} where both apply. Edit one, or narrow its paths.", named(other));
    Found::pair(item, other, Detector::Contradiction, reason)
        .because([format!("This one: {own}"), format!("The other: {theirs}")])
}

/// One rule requires a command that another forbids. A command is forbidden everywhere, whatever the paths.
fn between_checks(items: &[Item]) -> Vec<Found<'_>> {
    let (mut required, mut forbidden, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for (item, check) in
        items.iter().flat_map(|item| item.content().checks.iter().map(move |check| (item, check)))
    {
        match check {
            Check::RequireRun(command) if seen.insert((check, &item.content().scopes)) => {
                required.push((item, command))
            }
            Check::ForbidCommand(pattern) if seen.insert((check, &item.content().scopes)) => {
                forbidden.push((item, pattern))
            }
            _ => {}
        }
    }
    let mut found = Vec::new();
    for (forbidding, text) in forbidden.into_iter().take(if required.is_empty() { 0 } else { MAX_COMMANDS }) {
        let Ok(pattern) = Pattern::new(text, 0) else { continue };
        let is_stuck = |(item, command): &&(&Item, &String)| {
            item.num != forbidding.num && pattern.find(command).is_some()
        };
        found.extend(required.iter().take(MAX_COMMANDS).filter(is_stuck).take(CLAIMS_A_STANCE).map(
            |(item, command)| {
                report([
                    (*item, format!("requires `{command}`")),
                    (forbidding, format!("forbids commands that match `{text}`")),
                ])
            },
        ));
    }
    found
}

/// Wherever they apply.
pub(super) fn disagree(one: &Item, other: &Item) -> bool {
    let [one, other] = [one, other].map(|item| Claims::of(item.content()));
    let mut stances: HashMap<u64, Vec<Stance>> = HashMap::new();
    one.all.iter().for_each(|claim| stances.entry(claim.topic).or_default().push(claim.stance));
    other.all.iter().any(|claim| stances.get(&claim.topic).is_some_and(|own| !own.contains(&claim.stance)))
}
