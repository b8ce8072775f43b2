//! How a scope is filed so that a path finds it without a scan, and the order of what is found.

use std::cmp::Reverse;

use crate::core::knowledge::{Content, Id, Item, ItemNum, Kind, Priority, VersionNum, WorkspacePath, glob};

/// One brace-free pattern of a scope, as it is filed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filing {
    /// Something that every covered path must have: a leading folder (`/apps/web`), else a name
    /// (`=tests`), else an ending (`*.test.ts`), else nothing (`*`).
    pub key: String,
    /// What a path with that key must also match. Empty for a folder or file.
    pub glob: String,
}

impl Filing {
    pub fn of(pattern: &str) -> Self {
        let names: Vec<&str> = pattern.split('/').filter(|name| !name.is_empty()).collect();
        let plain = names.iter().take_while(|name| !glob::is_wild(name)).count();
        let folder = format!("/{}", names[..plain].join("/"));
        if plain == names.len() {
            return Self { key: folder, glob: String::new() };
        }
        let ending = glob::plain_ending(names[names.len() - 1]);
        let key = match names.iter().rfind(|name| !glob::is_wild(name)) {
            _ if plain > 0 => folder,
            Some(name) => format!("={name}"),
            None => format!("*{}", ending.find('.').map_or("", |dot| &ending[dot..])),
        };
        Self { key, glob: pattern.to_owned() }
    }

    /// Every key under which a scope that covers `path` can be filed.
    pub fn keys_for(path: &WorkspacePath) -> Vec<String> {
        let mut keys: Vec<String> = path.lineage().chain(["*"]).map(str::to_owned).collect();
        for name in path.names() {
            keys.push(format!("={name}"));
            keys.extend(name.match_indices('.').map(|(dot, _)| format!("*{}", &name[dot..])));
        }
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// The first and the last key of a scope that starts with a folder below `path`.
    pub fn keys_below(path: &WorkspacePath) -> (String, String) {
        let folder = path.as_str().trim_end_matches('/');
        (format!("{folder}/\u{1}"), format!("{folder}/{}", char::MAX))
    }

    pub fn is_workspace_wide(&self) -> bool {
        self.key == "/"
    }

    /// Higher is nearer. A glob lies between its leading folder and that folder's children.
    pub fn nearness(&self) -> usize {
        let depth = if self.is_workspace_wide() { 0 } else { self.key.matches('/').count() };
        2 * depth + usize::from(!self.glob.is_empty())
    }

    /// The scope as a user would write it.
    pub fn scope(&self) -> &str {
        match self.glob.as_str() {
            "" => &self.key,
            glob if glob.starts_with("/**") => &glob[1..],
            glob => glob,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Strict,
    High,
    Ordinary,
    /// A workspace-wide memory, which no path brings.
    ByRelevance,
    /// Filed only so that `explain` can name it.
    Superseded,
}

/// An item's place in the queue, apart from nearness. The store keeps it as one number that sorts
/// in the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Standing {
    pub tier: Tier,
    pub personal: bool,
    pub kind: Kind,
    pub priority: Priority,
}

impl Standing {
    const TIERS: [Tier; 5] = [Tier::Strict, Tier::High, Tier::Ordinary, Tier::ByRelevance, Tier::Superseded];

    pub fn of(content: &Content) -> Self {
        let tier = match content.priority {
            _ if content.is_strict() => Tier::Strict,
            Some(Priority::High) => Tier::High,
            _ => Tier::Ordinary,
        };
        Self {
            tier,
            personal: content.personal,
            kind: content.kind,
            priority: content.priority.unwrap_or_default(),
        }
    }

    /// The standing of an item where one of its scopes is filed.
    pub fn at(content: &Content, filing: &Filing, superseded: bool) -> Self {
        let own = Self::of(content);
        match content.kind {
            _ if superseded => Self { tier: Tier::Superseded, ..own },
            Kind::Memory if filing.is_workspace_wide() => Self { tier: Tier::ByRelevance, ..own },
            _ => own,
        }
    }

    /// Strict and high-priority rules go first, and no budget holds them back.
    pub fn is_urgent(self) -> bool {
        self.tier <= Tier::High
    }

    pub fn is_high_priority(self) -> bool {
        self.is_urgent() && self.priority == Priority::High
    }

    pub fn to_number(self) -> u32 {
        self.tier as u32 * 1000
            + u32::from(self.personal) * 100
            + self.kind as u32 * 10
            + self.priority as u32
    }

    pub fn from_number(number: u32) -> Option<Self> {
        let digit = |place: u32| (number / place % 10) as usize;
        Some(Self {
            tier: *Self::TIERS.get(digit(1000))?,
            personal: digit(100) == 1,
            kind: *[Kind::Rule, Kind::Memory, Kind::Skill].get(digit(10))?,
            priority: *[Priority::High, Priority::Medium, Priority::Low].get(digit(1))?,
        })
    }
}

/// Enough of an item to order it and to name it, without its body.
#[derive(Clone, Debug)]
pub struct Heading {
    pub item: ItemNum,
    pub version: VersionNum,
    pub id: Id,
    pub title: String,
    pub standing: Standing,
}

impl Heading {
    pub fn of(item: &Item) -> Self {
        let (id, title) = (item.id.clone(), item.content().title.clone());
        Self { item: item.num, version: item.head.num, id, title, standing: Standing::of(item.content()) }
    }
}

/// An item that a path reaches.
#[derive(Clone, Debug)]
pub struct Route {
    pub heading: Heading,
    pub filing: std::rc::Rc<Filing>,
}

impl Route {
    /// Strict rules, high-priority rules, the rest. Within each: the team's before personal ones,
    /// nearest first, then rules by priority, memories and skills, oldest first.
    pub fn order(&self) -> impl Ord + use<> {
        let Standing { tier, personal, kind, priority } = self.heading.standing;
        (tier, personal, Reverse(self.filing.nearness()), kind, priority, self.heading.item)
    }
}
