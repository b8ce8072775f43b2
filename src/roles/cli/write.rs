//! `add` and `edit`, and the options that set an item's fields.

use anyhow::{Result, ensure};

use super::body::{BodyArgs, Draft};
use super::{AllowSecret, Context, Usage, view};
use crate::core::knowledge::{Check, Content, Id, Kind, Scope, WorkspacePath};
use crate::features::authoring::{Editor, Saved};
use crate::features::project::Project;
use crate::features::relevance;

/// The options that only one kind of item has.
pub trait KindFields: clap::Args + Default + PartialEq {
    fn apply(&self, content: &mut Content);
}

#[derive(clap::Args, Default, PartialEq)]
pub struct MemoryFields {}

impl KindFields for MemoryFields {
    fn apply(&self, _: &mut Content) {}
}

#[derive(clap::Args, Default, PartialEq)]
pub struct SkillFields {
    /// When to use the skill. An agent that reaches it by path gets this in place of the body
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
}

impl KindFields for SkillFields {
    fn apply(&self, content: &mut Content) {
        content.description = self.description.clone().or(content.description.take());
    }
}

#[derive(clap::Args, Default, PartialEq)]
struct CommonFields {
    /// A folder, file or glob that it applies to; repeat for more
    ///
    /// A relative path starts from the current folder, and `/` is the whole workspace, which is the
    /// default. Quote a glob.
    #[arg(long = "path", short, alias = "scope", value_name = "PATH", value_hint = clap::ValueHint::AnyPath)]
    paths: Vec<String>,
    /// Attach it to no path, so that it comes only by relevance to a prompt
    #[arg(long, conflicts_with = "paths")]
    no_path: bool,
    /// Mark it as yours alone; it yields to the team's rules
    #[arg(long)]
    personal: bool,
    /// The item that this one replaces, which then leaves routing. A new item starts with its paths and settings
    #[arg(long, value_name = "ID")]
    supersedes: Option<String>,
}

#[derive(clap::Args)]
pub struct AddArgs<Fields: KindFields> {
    /// One line that says what it is about
    #[arg(id = "TITLE", required_unless_present = "title", conflicts_with = "title")]
    leading_title: Option<String>,
    /// The title, as an option
    #[arg(long, short)]
    title: Option<String>,
    #[command(flatten)]
    body: BodyArgs,
    #[command(flatten)]
    common: CommonFields,
    #[command(flatten)]
    secrets: AllowSecret,
    #[command(flatten)]
    own: Fields,
}

#[derive(clap::Args)]
pub struct EditArgs<Fields: KindFields> {
    /// An id, or the start of one
    id: String,
    #[command(flatten)]
    changes: EditFields,
    #[command(flatten)]
    body: BodyArgs,
    #[command(flatten)]
    common: CommonFields,
    #[command(flatten)]
    secrets: AllowSecret,
    #[command(flatten)]
    own: Fields,
}

#[derive(clap::Args, Default, PartialEq)]
struct EditFields {
    /// A new title
    #[arg(long, short)]
    title: Option<String>,
    /// Add a path, keeping the others; --path replaces them all
    #[arg(long, value_name = "PATH", value_hint = clap::ValueHint::AnyPath)]
    add_path: Vec<String>,
    /// Remove one path
    #[arg(long, value_name = "PATH", value_hint = clap::ValueHint::AnyPath)]
    remove_path: Vec<String>,
    /// Make a personal item the team's
    #[arg(long, conflicts_with = "personal")]
    no_personal: bool,
    /// Stop superseding, so that the earlier item applies again
    #[arg(long, conflicts_with = "supersedes")]
    no_supersedes: bool,
}

pub fn add<Fields: KindFields>(context: &mut Context, kind: Kind, args: AddArgs<Fields>) -> Result<()> {
    let (project, author) = (context.project()?, context.author_allowing(&args.secrets)?);
    let mut content = Content::new(kind, args.leading_title.or(args.title).unwrap_or_default(), "");
    let common = args.common.resolve(&project)?;
    // A replacement is all that the old item was, unless told otherwise.
    if let Some(typed) = &args.common.supersedes {
        let old = project.find(typed, None)?;
        if old.content().kind == Kind::Rule && kind != Kind::Rule {
            context.out.note(&format!(
                "{:?} is a rule, and a {kind} has no priority or checks to take over",
                old.content().title
            ));
        }
        content =
            Content { title: content.title, body: content.body, ..old.content().successor(&old.id, kind) };
    }
    common.apply(&mut content);
    args.own.apply(&mut content);
    let draft = args
        .body
        .read_or_ask(&content)?
        .ok_or(Usage("the body is missing; give --body or --body-file, or pipe it in"))?;
    draft.apply(&mut content);
    let saved = draft.keep_on_error(Editor::new(&project, &author).add(content))?;
    report(context, &saved, "Added", "Already there:")?;
    for other in relevance::near_duplicates(&project.store, &project.place, &saved.item)? {
        context.out.note(&format!("{} says nearly the same: {}", other.id.short(), other.content().title));
    }
    note_missing_paths(context, &project, &args.common.paths);
    Ok(())
}

pub fn edit<Fields: KindFields>(context: &mut Context, kind: Kind, args: EditArgs<Fields>) -> Result<()> {
    let (project, author) = (context.project()?, context.author_allowing(&args.secrets)?);
    let (item, common, changes) =
        (project.find(&args.id, Some(kind))?, args.common.resolve(&project)?, &args.changes);
    let (added, removed) = (scopes(&project, &changes.add_path)?, scopes(&project, &changes.remove_path)?);
    let names_nothing = *changes == EditFields::default()
        && args.common == CommonFields::default()
        && args.own == Fields::default();
    let draft = match names_nothing {
        true => args
            .body
            .read_or_ask(item.content())?
            .ok_or(Usage("name something to change, such as --title or --body"))?,
        false => args.body.read(item.content())?.unwrap_or_else(Draft::nothing),
    };
    let saved = Editor::new(&project, &author).edit(&item, |latest| {
        let (mut content, opened) = (latest.content.clone(), item.content());
        let is_unchanged = (&content.title, &content.body) == (&opened.title, &opened.body);
        ensure!(
            is_unchanged || !draft.is_from_editor(),
            "{} was changed by {} while your editor was open",
            item.id.short(),
            latest.author
        );
        draft.apply(&mut content);
        common.apply(&mut content);
        args.own.apply(&mut content);
        content.title = changes.title.clone().unwrap_or(content.title);
        content.personal &= !changes.no_personal;
        content.supersedes = content.supersedes.filter(|_| !changes.no_supersedes);
        for scope in &removed {
            ensure!(
                content.scopes.contains(scope),
                "{scope} is not one of its paths: {}",
                view::scopes(&content)
            );
            content.scopes.retain(|other| other != scope);
        }
        content.scopes.extend(added);
        Ok(content)
    });
    report(context, &draft.keep_on_error(saved)?, "Updated", "Nothing changed in")?;
    note_missing_paths(context, &project, &[&args.common.paths[..], &changes.add_path].concat());
    Ok(())
}

/// `CommonFields` with its paths and ids looked up.
struct Resolved {
    scopes: Option<Vec<Scope>>,
    personal: bool,
    supersedes: Option<Id>,
}

impl CommonFields {
    fn resolve(&self, project: &Project) -> Result<Resolved> {
        Ok(Resolved {
            scopes: Some(scopes(project, &self.paths)?).filter(|scopes| self.no_path || !scopes.is_empty()),
            personal: self.personal,
            supersedes: self
                .supersedes
                .as_ref()
                .map(|id| project.find(id, None).map(|item| item.id))
                .transpose()?,
        })
    }
}

impl Resolved {
    fn apply(self, content: &mut Content) {
        content.scopes = self.scopes.unwrap_or(std::mem::take(&mut content.scopes));
        content.personal |= self.personal;
        content.supersedes = self.supersedes.or(content.supersedes.take());
    }
}

fn scopes(project: &Project, typed: &[String]) -> Result<Vec<Scope>> {
    typed.iter().map(|text| project.place.scope(text)).collect()
}

/// A scope may be written before its folder exists, but more often it is a slip.
pub fn note_missing_paths(context: &mut Context, project: &Project, typed: &[String]) {
    let place = &project.place;
    for text in typed.iter().filter(|text| !text.contains(['*', '?', '{'])) {
        let Some(path) = place.path(text).ok().filter(|path| !place.exists(path)) else { continue };
        let from_root = WorkspacePath::root().join(text).filter(|path| place.exists(path));
        let hint = from_root
            .map_or(String::new(), |meant| format!("; if you meant {meant}, write it with its leading `/`"));
        context.out.note(&format!("{path} does not exist yet{hint}"));
    }
}

pub fn report(context: &mut Context, saved: &Saved, changed: &str, unchanged: &str) -> Result<()> {
    if context.out.json {
        return context.out.value(&view::item(&saved.item, serde_json::json!({ "changed": saved.changed })));
    }
    let (content, verb) = (saved.item.content(), if saved.changed { changed } else { unchanged });
    context.out.line(format!(
        "{verb} {} {} at {}: {}",
        content.kind,
        saved.item.id.short(),
        view::scopes(content),
        content.title
    ))?;
    if saved.item.superseded_by.is_some() {
        context.out.note(&format!("it is {}, so no agent gets it", view::status(&saved.item)));
    }
    match (content.is_strict(), content.checks.is_empty()) {
        (true, true) => context.out.note(
            "a strict rule denies only what its checks describe; add one, such as --forbid or --protect",
        ),
        (_, false)
            if content.scopes.is_empty()
                && content.checks.iter().any(|check| !matches!(check, Check::ForbidCommand(_))) =>
        {
            context.out.note("it has no path, so only a --forbid-command check can apply")
        }
        (false, false) => {
            context.out.note("it is advisory, so its checks only warn; --strict makes them deny")
        }
        _ => {}
    }
    Ok(())
}
