//! Reads a unified diff, as git or `diff -u` writes it. Text between files, such as a commit
//! message, is passed over; anything within a hunk that does not add up is an error.

use std::iter::Peekable;

use anyhow::{Context, Result, bail, ensure};

use super::{Access, Added, Line};

const NO_FILE: &str = "/dev/null";

/// Each path that the diff changes, from the top of the repository, and how.
pub fn read(diff: &str) -> Result<Vec<(String, Access)>> {
    let mut lines = (1..).zip(diff.trim_start_matches('\u{feff}').lines()).peekable();
    let (mut changes, mut file) = (Vec::new(), None::<File>);
    // Until other text starts, such as the next commit's message, which may have lists in it.
    let (mut other_text, mut is_after_hunk) = (None, false);
    while let Some((number, line)) = lines.next() {
        let next_is = |lines: &mut Peekable<_>, start| {
            lines.peek().is_some_and(|(_, next): &Line| next.starts_with(start))
        };
        let wrong = |cause: &str| format!("line {number} of the diff: {cause}");
        if let Some(names) = line.strip_prefix("diff --git ") {
            finish(file.replace(File::from_git_header(number, names)), &mut changes)?;
            is_after_hunk = false;
        } else if line.starts_with("diff --cc ") || line.starts_with("diff --combined ") {
            bail!(wrong("this is the combined diff of a merge; compare with one parent instead"));
        } else if let Some(old) = line.strip_prefix("--- ").filter(|_| next_is(&mut lines, "+++ ")) {
            if file.as_ref().is_none_or(|file| !file.awaits_names) {
                finish(file.take(), &mut changes)?;
            }
            let new = lines.next().map_or("", |(_, new)| &new["+++ ".len()..]);
            file.get_or_insert_default().name(number, old, new);
            is_after_hunk = true;
        } else if line.starts_with("@@") {
            let file = file
                .as_mut()
                .with_context(|| wrong("a hunk comes before the `---` and `+++` lines that name its file"))?;
            file.hunk(number, line, &mut lines)?;
            is_after_hunk = true;
        } else if is_after_hunk && line.starts_with(['+', '-']) && !line.starts_with("--") {
            bail!(wrong(&format!("a `{}` line is outside any hunk", &line[..1])));
        } else if let Some(file) = file.as_mut().filter(|file| file.awaits_names) {
            file.extended_header(line);
        } else if let Some(names) =
            line.strip_prefix("Binary files ").and_then(|rest| rest.strip_suffix(" differ"))
        {
            let (old, new) = names
                .split_once(" and ")
                .with_context(|| wrong("the names of the binary files are missing"))?;
            finish(file.take(), &mut changes)?;
            file.get_or_insert_default().name(number, old, new);
        } else if line.starts_with("Only in ") && line.contains(": ") {
            bail!(wrong("a file was added or removed without its text; make the diff with `diff -ruN`"));
        } else if line.starts_with("+++ ") {
            bail!(wrong("a `+++` line has no `---` line before it"));
        } else if !line.trim().is_empty() {
            other_text.get_or_insert(number);
            is_after_hunk &= line.starts_with(' ');
        }
    }
    finish(file, &mut changes)?;
    match other_text.filter(|_| changes.is_empty()) {
        Some(number) if diff.contains('\u{1b}') => {
            bail!("line {number} of the diff: it has colour codes; make it with --no-color")
        }
        Some(number) => bail!("line {number} of the diff: this is not a unified diff"),
        None => Ok(changes),
    }
}

/// The files and lines of a diff that does not add up, going only by how each line starts.
pub fn read_loosely(diff: &str) -> Vec<(String, Access)> {
    let (mut changes, mut file, mut lines) = (Vec::new(), None::<File>, (1..).zip(diff.lines()).peekable());
    while let Some((number, line)) = lines.next() {
        let names = line
            .strip_prefix("--- ")
            .and_then(|old| Some((old, lines.next_if(|(_, new)| new.starts_with("+++ "))?.1)));
        if let Some((old, new)) = names {
            let _ = finish(file.take(), &mut changes);
            file.insert(File::default()).name(number, old, &new["+++ ".len()..]);
        } else if let Some(file) = &mut file {
            file.added.extend(line.strip_prefix('+').map(|text| (number, text)));
            file.removed.extend(line.strip_prefix('-'));
        }
    }
    let _ = finish(file, &mut changes);
    changes
}

#[derive(Default)]
struct File<'a> {
    line: usize,
    old: Option<String>,
    new: Option<String>,
    /// Git's header has been read, and the `---` and `+++` lines may follow.
    awaits_names: bool,
    /// Git's header has already given both names.
    is_named: bool,
    keeps_old: bool,
    removed: Vec<&'a str>,
    added: Vec<Line<'a>>,
}

impl<'a> File<'a> {
    /// Names may hold spaces, so the header is split where both halves name the same file. Where
    /// they differ, `rename` or `copy` lines follow.
    fn from_git_header(line: usize, names: &str) -> Self {
        let same = names.match_indices(' ').take(200).find_map(|(at, _)| {
            let (old, new) = without_prefixes(unquote(&names[..at]), unquote(&names[at + 1..]));
            (old == new).then_some(new)
        });
        Self {
            line,
            is_named: same.is_some(),
            old: same.clone(),
            new: same,
            awaits_names: true,
            ..Self::default()
        }
    }

    fn extended_header(&mut self, line: &str) {
        let value = |key| line.strip_prefix(key).map(unquote);
        if let Some(old) = value("rename from ").or_else(|| value("copy from ")) {
            (self.old, self.keeps_old) = (Some(old), line.starts_with("copy"));
        } else if let Some(new) = value("rename to ").or_else(|| value("copy to ")) {
            (self.new, self.is_named) = (Some(new), true);
        } else if line.starts_with("deleted file mode") {
            self.new = None;
        }
    }

    fn name(&mut self, line: usize, old: &str, new: &str) {
        // A tab starts the time of the file.
        let [old, new] = [old, new].map(|name| unquote(name.split('\t').next().unwrap_or(name)));
        if !self.is_named {
            let (old, new) = without_prefixes(old.clone(), new.clone());
            // Outside git, two names are an old and a new copy of one file, not a rename.
            (self.line, self.keeps_old) = (line, !self.awaits_names);
            (self.old, self.new) = (Some(old).filter(|old| old != NO_FILE), Some(new));
        }
        if new == NO_FILE {
            (self.new, self.keeps_old) = (None, false);
        }
        self.awaits_names = false;
    }

    fn hunk(
        &mut self,
        start: usize,
        header: &str,
        lines: &mut Peekable<impl Iterator<Item = Line<'a>>>,
    ) -> Result<()> {
        let range = |text: Option<&str>, sign| {
            let text = text?.strip_prefix(sign)?;
            let (first, count) = text.split_once(',').unwrap_or((text, "1"));
            Some((first.parse::<u32>().ok()? as usize, count.parse::<usize>().ok()?))
        };
        let mut words = header.split(' ').skip(1);
        let ranges =
            range(words.next(), '-').zip(range(words.next(), '+')).filter(|_| words.next() == Some("@@"));
        let ((_, mut old_left), (mut number, mut new_left)) = ranges
            .with_context(|| format!("line {start} of the diff: a hunk must start like `@@ -1,2 +1,3 @@`"))?;
        self.awaits_names = false;
        while old_left + new_left > 0 {
            let (at, line) = lines
                .next()
                .with_context(|| format!("line {start} of the diff: the diff ends within this hunk"))?;
            // Editors and mail strip the space from an empty line of context.
            let (in_old, in_new) = match line.chars().next() {
                Some('\\') => continue,
                Some('+') => (false, true),
                Some('-') => (true, false),
                Some(' ') | None => (true, true),
                Some(_) => {
                    bail!("line {at} of the diff: the hunk at line {start} has fewer lines than it says")
                }
            };
            ensure!(
                (!in_old || old_left > 0) && (!in_new || new_left > 0),
                "line {at} of the diff: the hunk at line {start} does not have the lines that it says"
            );
            match (in_old, in_new) {
                (false, true) => self.added.push((number, &line[1..])),
                (true, false) => self.removed.push(&line[1..]),
                _ => {}
            }
            (old_left, new_left, number) = (
                old_left - usize::from(in_old),
                new_left - usize::from(in_new),
                number + usize::from(in_new),
            );
        }
        lines.next_if(|(_, line)| line.starts_with('\\'));
        Ok(())
    }
}

fn finish(file: Option<File>, changes: &mut Vec<(String, Access)>) -> Result<()> {
    let Some(File { line, old, new, keeps_old, removed, mut added, .. }) = file else { return Ok(()) };
    ensure!(old.is_some() || new.is_some(), "line {line} of the diff: the name of the file cannot be read");
    changes
        .extend(old.filter(|old| !keeps_old && Some(old) != new.as_ref()).map(|old| (old, Access::Remove)));
    // The bytes of a binary file are no text that a rule could mean. A text file does not become
    // one by a stray byte further down.
    if added.iter().any(|(_, line)| line.contains('\0')) {
        let is_binary = added[0].0 == 1 || removed.iter().any(|line| line.contains('\0'));
        added.retain(|(_, line)| !is_binary && !line.contains(['\0', char::REPLACEMENT_CHARACTER]));
    }
    changes.extend(new.map(|new| (new, Access::Edit(Added::from_lines(removed, added)))));
    Ok(())
}

/// Takes off `a/` and `b/`, or whatever first folders tell two copies of one file apart.
fn without_prefixes(old: String, new: String) -> (String, String) {
    let rest = |name: &str| name.split_once('/').map(|(_, rest)| rest.to_owned());
    let plain = |name: &str, prefix| name.strip_prefix(prefix).unwrap_or(name).to_owned();
    match rest(&old).zip(rest(&new)) {
        _ if old == new => (old, new),
        Some((old, new)) if old == new => (old, new),
        _ => (plain(&old, "a/"), plain(&new, "b/")),
    }
}

/// Git quotes a name with unusual bytes as a C string.
fn unquote(name: &str) -> String {
    let Some(quoted) = name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) else {
        return name.to_owned();
    };
    let (mut bytes, mut plain) = (quoted.bytes(), Vec::new());
    while let Some(byte) = bytes.next() {
        plain.push(match (byte == b'\\').then(|| bytes.next()).flatten() {
            None => byte,
            Some(b't') => b'\t',
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(digit @ b'0'..=b'3') => {
                bytes.by_ref().take(2).fold(digit - b'0', |code, digit| code << 3 | digit & 7)
            }
            Some(other) => other,
        });
    }
    String::from_utf8_lossy(&plain).into_owned()
}
