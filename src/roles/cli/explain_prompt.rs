//! `pathrule explain --prompt`.

use anyhow::Result;
use serde_json::json;

use super::explain::sent_as;
use super::output::{DIM, ID, PATH, PLAIN};
use super::search::{note_words_alone, rounded};
use super::table::Table;
use super::{Context, view};
use crate::core::knowledge::WorkspacePath;
use crate::core::routing::reply::Form;
use crate::features::explain;
use crate::features::relevance::{Match, Prompt};

pub fn run(context: &mut Context, text: &str, after: &[String]) -> Result<()> {
    let (project, out) = (context.project()?, &mut context.out);
    let (seeker, corpus) = (project.seeker(), project.workspace().corpus);
    let recent = after.iter().map(|typed| project.place.path(typed)).collect::<Result<Vec<_>>>()?;
    let (matches, forms) = explain::prompt(
        &project,
        &context.home.command(),
        &Prompt { text, seeker: &seeker, recent: &recent },
    )?;
    note_words_alone(out, &seeker);
    let why = |form: &Option<Form>| match form {
        Some(Form::Title) => "by title",
        Some(form) => sent_as(*form),
        None if matches.is_on_topic => "not sent: far below the best",
        None => "not sent: the prompt fits too weakly",
    };
    let rows = || matches.items.iter().zip(&forms);
    if out.json {
        let views = |sent: bool| -> Vec<_> {
            let chosen = rows().filter(|(_, form)| form.is_some() == sent).map(|(Match { item, hit, scope, .. }, form)| {
                let [words, meaning, path, recent] = [hit.word_score, hit.meaning_score, hit.path_score, hit.recent_score].map(rounded);
                let (score, scores) = (rounded(hit.score()), json!({ "words": words, "meaning": meaning, "path": path, "recent": recent }));
                view::item(item, json!({ "sent": form, "why": why(form), "score": score, "scores": scores, "terms": hit.terms, "scope": scope }))
            });
            chosen.collect()
        };
        return out.value(&json!({
            "terms": matches.terms, "paths": matches.paths, "evidence": rounded(matches.evidence),
            "closeness": matches.closeness.map(rounded), "items": views(true), "left_out": views(false),
        }));
    }

    out.line(view::field("terms", &matches.terms.join(" ")))?;
    if !matches.paths.is_empty() {
        out.line(view::field(
            "paths",
            &matches.paths.iter().map(WorkspacePath::as_str).collect::<Vec<_>>().join(" "),
        ))?;
    }
    if let Some(closeness) = matches.closeness {
        out.line(view::field(
            "closeness",
            &format!("{closeness:.2} (meaning and words together need {:.2})", corpus.close_enough()),
        ))?;
    }
    out.line(view::field(
        "evidence",
        &format!("{:.2} (words alone need {:.2})\n", matches.evidence, corpus.enough_evidence()),
    ))?;
    if forms.iter().all(Option::is_none) {
        out.line("Nothing fits, so the agent gets nothing.")?;
    }
    let mut table = Table::new([
        ("ID", ID),
        ("TITLE", PLAIN),
        ("SCORE", PLAIN),
        ("WORDS", PLAIN),
        ("MEANING", PLAIN),
        ("PATH", PLAIN),
        ("RECENT", PLAIN),
        ("MATCHED", PATH),
        ("HOW", DIM),
    ]);
    for (Match { item, hit, scope, .. }, form) in rows() {
        let matched: Vec<&str> = scope.iter().chain(&hit.terms).map(String::as_str).collect();
        let shown = |score: f32| if score >= 0.005 { format!("{score:.2}") } else { String::new() };
        let [words, meaning, path, recent] =
            [hit.word_score, hit.meaning_score, hit.path_score, hit.recent_score].map(shown);
        table.row([
            item.id.short(),
            &item.content().title,
            &shown(hit.score()),
            &words,
            &meaning,
            &path,
            &recent,
            &matched.join(" "),
            why(form),
        ]);
    }
    if matches.items.is_empty() { Ok(()) } else { table.print(out) }
}
