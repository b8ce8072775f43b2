//! `pathrule tree`.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use anyhow::Result;
use serde::Serialize;

use super::output::{DIM, ID, Output, PATH, PLAIN};
use super::{Context, view};
use crate::core::knowledge::{Id, Kind, Status, WorkspacePath};
use crate::core::text::count;
use crate::store::ItemFilter;

#[derive(clap::Args)]
pub struct Args {
    /// Only what is attached at or below this path [default: /]
    #[arg(value_hint = clap::ValueHint::AnyPath)]
    path: Option<String>,
    /// Count what lies deeper than this, instead of listing it
    #[arg(long, short = 'L', value_name = "N")]
    depth: Option<usize>,
}

#[derive(Default, Serialize)]
struct Node {
    /// `None` for the items that have no path.
    path: Option<String>,
    items: Vec<Leaf>,
    /// How many items lie below the depth limit.
    deeper: usize,
    #[serde(serialize_with = "as_list")]
    children: BTreeMap<String, Node>,
}

#[derive(Clone, Serialize)]
struct Leaf {
    id: Id,
    kind: Kind,
    title: String,
    #[serde(skip)]
    label: String,
}

pub fn run(context: &mut Context, args: Args) -> Result<()> {
    let (project, out) = (context.project()?, &mut context.out);
    let top = args.path.map_or(Ok(WorkspacePath::root()), |typed| project.place.path(&typed))?;
    let mut root = Node { path: Some(top.to_string()), ..Node::default() };
    project.store.each_item(
        project.workspace().num,
        ItemFilter { kind: None, statuses: &[Status::Active] },
        |item| {
            let content = item.content();
            let leaf = Leaf {
                id: item.id.clone(),
                kind: content.kind,
                title: content.title.clone(),
                label: view::kind(content),
            };
            for scope in content.scopes.iter().filter(|scope| scope.is_within(&top)) {
                let names = scope.as_str().split('/').filter(|name| !name.is_empty());
                root.insert(names.skip(top.names().count()), args.depth.unwrap_or(usize::MAX), &leaf);
            }
            if content.scopes.is_empty() && top == WorkspacePath::root() {
                root.children.entry("(no path)".to_owned()).or_default().items.push(leaf);
            }
            Ok(ControlFlow::Continue(()))
        },
    )?;
    if out.json {
        return out.value(&root);
    }
    out.styled(&[(PATH, top.as_str())])?;
    root.print(out, "")
}

impl Node {
    fn insert<'a>(&mut self, mut names: impl Iterator<Item = &'a str>, depth: usize, leaf: &Leaf) {
        match names.next() {
            None => self.items.push(leaf.clone()),
            Some(_) if depth == 0 => self.deeper += 1,
            Some(name) => {
                let path = || self.path.as_ref().map(|path| format!("{}/{name}", path.trim_end_matches('/')));
                let child = self
                    .children
                    .entry(name.to_owned())
                    .or_insert_with(|| Node { path: path(), ..Node::default() });
                child.insert(names, depth - 1, leaf);
            }
        }
    }

    fn print(&self, out: &mut Output, indent: &str) -> Result<()> {
        let rail = format!("{indent}{}", if self.children.is_empty() { "  " } else { "│ " });
        for Leaf { id, title, label, .. } in &self.items {
            out.styled(&[(DIM, &rail), (ID, id.short()), (DIM, &format!(" {label} ")), (PLAIN, title)])?;
        }
        if self.deeper > 0 {
            out.styled(&[(DIM, &format!("{rail}{} below", count(self.deeper, "item")))])?;
        }
        for (index, (name, mut node)) in self.children.iter().enumerate() {
            // A run of folders with nothing attached takes one line.
            let mut label = name.clone();
            while let Some((name, only)) =
                node.children.first_key_value().filter(|_| node.children.len() == 1 && node.items.is_empty())
            {
                (label, node) = (format!("{label}/{name}"), only);
            }
            let (branch, below) = if index + 1 == self.children.len() {
                ("└── ", "    ")
            } else {
                ("├── ", "│   ")
            };
            out.styled(&[(DIM, &format!("{indent}{branch}")), (PATH, &label)])?;
            node.print(out, &format!("{indent}{below}"))?;
        }
        Ok(())
    }
}

fn as_list<S: serde::Serializer>(
    children: &BTreeMap<String, Node>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(children.values())
}
