//! A generated workspace. Word frequencies follow Zipf's law, as those of real text do, and every
//! folder holds about ten items whatever the size of the store.

use std::io::{self, Write};

use serde_json::{Value, json};

pub const STRICT_RULES: usize = 200;
const VOCABULARY: f64 = 50_000.0;
/// The commonest words of a language are filler, which is never indexed.
const FIRST_RANK: f64 = 30.0;
const ITEMS_PER_FOLDER: usize = 10;
const EXTENSIONS: [&str; 8] = ["ts", "tsx", "py", "rs", "go", "sql", "css", "md"];

pub struct Corpus {
    pub items: usize,
    random: fastrand::Rng,
}

impl Corpus {
    pub fn new(items: usize, seed: u64) -> Self {
        Self { items, random: fastrand::Rng::with_seed(seed) }
    }

    pub fn words(&mut self, count: usize) -> String {
        let word = |_| {
            let mut rank = (FIRST_RANK * (VOCABULARY / FIRST_RANK).powf(self.random.f64())) as usize;
            let mut word = String::new();
            while rank > 0 {
                word.extend([b"bdfgklmnprtvz"[rank % 13] as char, b"aiou"[rank / 13 % 4] as char]);
                rank /= 52;
            }
            word + "x"
        };
        (0..count).map(word).collect::<Vec<_>>().join(" ")
    }

    pub fn folder(&mut self) -> String {
        let number = self.random.usize(..self.items / ITEMS_PER_FOLDER);
        format!("services/s{}/src/m{}", number / 20, number % 20)
    }

    pub fn file(&mut self) -> String {
        format!("{}/f{}.{}", self.folder(), self.random.usize(..10), self.extension())
    }

    fn extension(&mut self) -> &'static str {
        EXTENSIONS[self.random.usize(..EXTENSIONS.len())]
    }

    pub fn write(&mut self, output: &mut impl Write) -> io::Result<()> {
        (0..self.items).try_for_each(|number| writeln!(output, "{}", self.item(number)))
    }

    /// An item's title depends on its number alone, so a prompt can be about a given item.
    pub fn title(number: usize) -> String {
        Self::new(0, number as u64).words(5)
    }

    pub fn prompt(&mut self) -> String {
        format!("fix the {} in {}", Self::title(self.random.usize(..self.items)), self.words(3))
    }

    /// Fifty lines a file. One in each is a near miss of a rule, so that its pattern has to run.
    pub fn diff(&mut self, lines: usize) -> String {
        let file = |_| {
            let (path, added) =
                (self.file(), (1..50).map(|_| format!("+{}\n", self.words(8))).collect::<String>());
            format!("--- a/{path}\n+++ b/{path}\n@@ -1 +1,50 @@\n-old\n+legacy_10 != 1\n{added}")
        };
        (0..lines / 50).map(file).collect()
    }

    fn item(&mut self, number: usize) -> Value {
        let length = self.random.usize(20..100);
        let mut item = json!({ "kind": "memory", "title": Self::title(number), "body": self.words(length) });
        if number < STRICT_RULES {
            return self.strict_rule(number, item);
        }
        item["paths"] = json!([match self.random.usize(..100) {
            0..5 => "/".to_owned(),
            5..10 => format!("{}/**/*.{}", self.folder(), self.extension()),
            10..20 => self.file(),
            _ => self.folder(),
        }]);
        match self.random.usize(..10) {
            _ if item["paths"][0] == "/" => {}
            0..3 => item["kind"] = "rule".into(),
            3 => item["kind"] = "skill".into(),
            _ => {}
        }
        item
    }

    /// A tenth apply everywhere, a fifth to a file type, and the rest to a folder each.
    fn strict_rule(&mut self, number: usize, mut item: Value) -> Value {
        let name = format!("legacy_{number}");
        let (path, check) = match number % 10 {
            0 if number.is_multiple_of(20) => {
                ("/".to_owned(), json!({ "forbid_command": format!("^{name} .*--force") }))
            }
            0 => ("/".to_owned(), json!({ "forbid": format!("(?i)\\b{name}\\s*=") })),
            1 | 2 => (format!("**/*.{}", self.extension()), json!({ "forbid": format!("\\b{name}\\(") })),
            3 => (format!("/generated/{name}"), json!({ "protect": true })),
            4 => (self.folder(), json!({ "require_run": "make test" })),
            _ => (self.folder(), json!({ "forbid": format!("\\b{name}\\b") })),
        };
        (item["kind"], item["enforcement"]) = ("rule".into(), "strict".into());
        (item["paths"], item["checks"]) = (json!([path]), json!([check]));
        item
    }
}
