//! Where an item's body comes from: an option, a file, stdin or an editor.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::TempPath;

use crate::core::knowledge::{Content, MAX_BODY_BYTES};
use crate::features::disk::text_reader;
use crate::platform;

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct BodyArgs {
    /// The body, in Markdown
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    body: Option<String>,
    /// Read the body from a file, or from stdin with `-`
    #[arg(long, short = 'F', alias = "file", value_name = "FILE")]
    body_file: Option<PathBuf>,
    /// Write the title and body in $VISUAL or $EDITOR
    #[arg(long, short)]
    editor: bool,
}

/// What the user wrote.
pub struct Draft {
    title: Option<String>,
    body: Option<String>,
    file: Option<TempPath>,
}

impl BodyArgs {
    /// `None` if no option names a source.
    pub fn read(&self, current: &Content) -> Result<Option<Draft>> {
        let body = match (self.body.as_deref(), &self.body_file) {
            _ if self.editor => return from_editor(current).map(Some),
            (Some("-"), _) => read_text(io::stdin(), "stdin")?,
            (Some(text), _) => text.to_owned(),
            (_, Some(path)) if path == Path::new("-") => read_text(io::stdin(), "stdin")?,
            (_, Some(path)) => read_file(path)?,
            (None, None) => return Ok(None),
        };
        Ok(Some(Draft { body: Some(body), ..Draft::nothing() }))
    }

    /// Falls back to the editor on a terminal, and to stdin elsewhere. `None` if that is empty.
    pub fn read_or_ask(&self, current: &Content) -> Result<Option<Draft>> {
        match self.read(current)? {
            None if io::stdin().is_terminal() => from_editor(current).map(Some),
            None => {
                let body = Some(read_text(io::stdin(), "stdin")?).filter(|body| !body.is_empty());
                Ok(body.is_some().then(|| Draft { body, ..Draft::nothing() }))
            }
            draft => Ok(draft),
        }
    }
}

impl Draft {
    pub fn nothing() -> Self {
        Self { title: None, body: None, file: None }
    }

    pub fn is_from_editor(&self) -> bool {
        self.file.is_some()
    }

    pub fn apply(&self, content: &mut Content) {
        if let Some(title) = &self.title {
            content.title.clone_from(title);
        }
        if let Some(body) = &self.body {
            content.body.clone_from(body);
        }
    }

    /// What was typed in an editor outlives a failure to save it.
    pub fn keep_on_error<T>(self, result: Result<T>) -> Result<T> {
        match (result, self.file.filter(|_| self.body.is_some_and(|body| !body.is_empty()))) {
            (Err(error), Some(file)) => {
                Err(anyhow!("{error:#}\nYour text is kept in {}", file.keep()?.display()))
            }
            (result, _) => result,
        }
    }
}

fn from_editor(current: &Content) -> Result<Draft> {
    let editor =
        ["VISUAL", "EDITOR"].iter().find_map(|name| std::env::var(name).ok().filter(|line| !line.is_empty()));
    let editor = editor.unwrap_or_else(|| "vi".to_owned());
    let mut file = tempfile::Builder::new().prefix("pathrule-").suffix(".md").tempfile()?;
    write!(file, "# {}\n\n{}\n", current.title, current.body)?;
    let file = file.into_temp_path();
    let status =
        platform::user_command(&editor, &file).status().with_context(|| format!("cannot start {editor}"))?;
    ensure!(status.success(), "{editor} failed ({status}), so nothing was saved");

    let text = match read_file(&file) {
        Ok(text) => text,
        Err(error) => return Err(anyhow!("{error:#}\nYour text is kept in {}", file.keep()?.display())),
    };
    let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
    let title = first.strip_prefix("# ").map(str::to_owned);
    let body = tidy(if title.is_some() { rest } else { &text });
    // An editor that was only opened and closed makes no version.
    let body = if body == tidy(&current.body) { current.body.clone() } else { body };
    Ok(Draft { title, body: Some(body), file: Some(file) })
}

fn read_file(path: &Path) -> Result<String> {
    let name = path.display().to_string();
    read_text(File::open(path).with_context(|| format!("cannot read {name}"))?, &name)
}

fn read_text(source: impl Read, name: &str) -> Result<String> {
    // Twice the limit leaves room for the line endings that `tidy` shortens.
    let (mut bytes, limit) = (Vec::new(), 2 * MAX_BODY_BYTES);
    text_reader(source)
        .take(limit as u64 + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() <= limit, "the body in {name} is too large; the limit is {MAX_BODY_BYTES} bytes");
    let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    Ok(tidy(&text.with_context(|| format!("{name} is not UTF-8 text; save it as UTF-8"))?))
}

/// Line endings and blank lines at either end depend on the editor, and mean nothing.
fn tidy(text: &str) -> String {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    text.trim_end().lines().skip_while(|line| line.trim().is_empty()).collect::<Vec<_>>().join("\n")
}
