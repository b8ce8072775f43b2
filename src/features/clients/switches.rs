//! Settings, in a project or in the user's home, that turn all of a client's hooks off.

use std::path::Path;

/// Each file, and the setting without spaces.
pub const FILES: [(&str, &str); 7] = [
    (".claude/settings.json", "\"disableAllHooks\":true"),
    (".claude/settings.local.json", "\"disableAllHooks\":true"),
    (".copilot/settings.json", "\"disableAllHooks\":true"),
    (".github/copilot/settings.json", "\"disableAllHooks\":true"),
    (".gemini/settings.json", "\"hooksConfig\":{\"enabled\":false"),
    (".codex/config.toml", "hooks=false"),
    (".vscode/settings.json", "\"chat.useHooks\":false"),
];

pub fn is_in(path: &Path) -> bool {
    FILES.iter().any(|(file, _)| path.ends_with(file))
}

/// `text` is all or part of the file, or a `jq` program that makes it.
pub fn turn_hooks_off(path: &Path, text: &str) -> bool {
    // A TOML key starts its line, so lines stay apart there.
    let is_toml = path.extension().is_some_and(|extension| extension == "toml");
    let text = text.replace(|c: char| c.is_whitespace() && !(is_toml && c == '\n'), "");
    let is_set = |setting: &str| {
        text.match_indices(setting)
            .any(|(at, _)| !text[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_'))
    };
    let as_program = |setting: &str| setting.replace(":{", ".").replace(':', "=").replace('"', "");
    FILES
        .iter()
        .any(|(file, setting)| path.ends_with(file) && (is_set(setting) || is_set(&as_program(setting))))
}
