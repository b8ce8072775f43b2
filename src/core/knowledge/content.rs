//! What one version of an item says. `Content::validated` is the one gate for everything stored.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::digest;
use super::{Check, Id, Origin, Scope, front_matter};
use crate::core::text::summary;

pub const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_TITLE_CHARACTERS: usize = 300;
const MAX_DESCRIPTION_CHARACTERS: usize = 2000;
pub const MAX_SCOPES: usize = 256;
const MAX_CHECKS: usize = 64;
/// How much of its body stands in for the description of a skill that has none.
const IMPLIED_DESCRIPTION_CHARACTERS: usize = 240;

/// Defines an enum whose variants users type as words, in any letter case.
macro_rules! keyword {
    ($(#[$attribute:meta])* $name:ident { $($(#[$marker:meta])* $variant:ident = $word:literal),+ }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ::serde::Serialize, ::serde::Deserialize)]
        #[derive(Hash, ::schemars::JsonSchema)]
        pub enum $name { $($(#[$marker])* #[serde(rename = $word)] $variant),+ }

        impl $name {
            pub const WORDS: &[&str] = &[$($word),+];

            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word),+ }
            }
        }

        impl ::std::str::FromStr for $name {
            type Err = ::anyhow::Error;

            fn from_str(text: &str) -> ::anyhow::Result<Self> {
                match text.trim().to_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)+
                    _ => ::anyhow::bail!(
                        "{:?} is not one of {}", $crate::core::text::summary(text, 40), Self::WORDS.join(", ")
                    ),
                }
            }
        }

        impl ::std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut ::std::fmt::Formatter<'_>) -> ::std::fmt::Result {
                formatter.write_str(self.as_str())
            }
        }
    };
}
pub(crate) use keyword;

keyword!(Kind { Rule = "rule", Memory = "memory", Skill = "skill" });
keyword!(#[derive(Default)] Priority { High = "high", #[default] Medium = "medium", Low = "low" });
keyword!(#[derive(Default)] Enforcement { Strict = "strict", #[default] Advisory = "advisory" });

/// Serialises as the fields of a JSON Lines item, which is also how the store keeps it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Content {
    pub kind: Kind,
    pub title: String,
    pub body: String,
    /// Empty for an item that comes only by relevance to a prompt.
    #[serde(rename = "paths")]
    pub scopes: Vec<Scope>,
    /// Set on every rule, and on nothing else. So is `enforcement`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority: Option<Priority>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub enforcement: Option<Enforcement>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub personal: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub supersedes: Option<Id>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
}

impl Content {
    /// A workspace-wide item with every default.
    pub fn new(kind: Kind, title: impl Into<String>, body: impl Into<String>) -> Self {
        Self {
            kind,
            title: title.into(),
            body: body.into(),
            scopes: vec![Scope::everything()],
            priority: None,
            enforcement: None,
            checks: Vec::new(),
            description: None,
            personal: false,
            supersedes: None,
            origin: None,
        }
    }

    /// Checks the limits and fills in defaults, so that equal items have equal content.
    pub fn validated(mut self) -> Result<Self> {
        self.title = one_line("title", &self.title, MAX_TITLE_CHARACTERS)?;
        ensure!(!self.title.is_empty(), "the title is empty");
        ensure!(!self.body.trim().is_empty(), "the body is empty");
        let size = self.body.len();
        ensure!(size <= MAX_BODY_BYTES, "the body has {size} bytes; the limit is {MAX_BODY_BYTES}");

        let mut seen = HashSet::new();
        self.scopes.retain(|scope| seen.insert(scope.clone()));
        let scopes = self.scopes.len();
        ensure!(scopes <= MAX_SCOPES, "the item has {scopes} paths; the limit is {MAX_SCOPES}");

        let mut seen = HashSet::from([Check::Protect(false)]);
        self.checks.retain(|check| seen.insert(check.clone()));
        let checks = self.checks.len();
        ensure!(checks <= MAX_CHECKS, "the rule has {checks} checks; the limit is {MAX_CHECKS}");
        self.checks.iter().try_for_each(Check::validate)?;

        let is_rule = self.kind == Kind::Rule;
        ensure!(
            is_rule || (self.checks.is_empty() && !self.is_strict()),
            "a {} cannot be strict or have checks; make it a rule",
            self.kind
        );
        self.priority = is_rule.then(|| self.priority.unwrap_or_default());
        self.enforcement = is_rule.then(|| self.enforcement.unwrap_or_default());

        let description = self.description.filter(|text| self.kind == Kind::Skill && !text.trim().is_empty());
        self.description =
            description.map(|text| one_line("description", &text, MAX_DESCRIPTION_CHARACTERS)).transpose()?;
        Ok(self)
    }

    pub fn is_strict(&self) -> bool {
        self.enforcement == Some(Enforcement::Strict)
    }

    /// What a skill is for: its description, else the one in its front matter, else its first line.
    pub fn purpose(&self) -> String {
        if let Some(description) = &self.description {
            return description.clone();
        }
        let (front, body) = front_matter::split(&self.body).unwrap_or((Default::default(), &self.body));
        // A first step says nothing about when to use the skill.
        let first = body.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
        let described = front.text("description");
        let implied = described.as_deref().or(first.filter(|line| line.starts_with(char::is_alphabetic)));
        summary(implied.unwrap_or(&self.title), IMPLIED_DESCRIPTION_CHARACTERS)
    }

    /// The start of an item that replaces this one: it has all of its settings that the kind allows.
    pub fn successor(&self, id: &Id, kind: Kind) -> Self {
        let same = (self.kind == kind).then_some(self);
        Self {
            kind,
            checks: same.map(|old| old.checks.clone()).unwrap_or_default(),
            enforcement: same.and_then(|old| old.enforcement),
            supersedes: Some(id.clone()),
            origin: None,
            ..self.clone()
        }
    }

    /// Equal for equal content. It only narrows a search: callers compare the content itself.
    pub fn fingerprint(&self) -> i64 {
        digest(self)[..8].iter().fold(0, |number, byte| number << 8 | i64::from(*byte))
    }
}

fn one_line(field: &str, text: &str, limit: usize) -> Result<String> {
    let line = summary(text, usize::MAX);
    let length = line.chars().count();
    ensure!(length <= limit, "the {field} has {length} characters; the limit is {limit}");
    Ok(line)
}
