//! opencode. It has no command hooks, so `setup` writes a small plugin that starts the binary with
//! the two arguments of each callback, as `input` and `output`.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::event::{folder, id};
use super::{Advice, Client, Event, Fields, Happening, Instructions, Output, Response, servers_file, tools};
use crate::features::home::configured_folder;
use crate::features::setup::Edits;
use crate::store::Preloaded;

const PLUGIN: &str = include_str!("opencode.js");

pub struct Opencode;

impl Client for Opencode {
    fn name(&self) -> &'static str {
        "opencode"
    }

    fn title(&self) -> &'static str {
        "opencode"
    }

    fn folder(&self) -> Result<PathBuf> {
        Ok(configured_folder("XDG_CONFIG_HOME", ".config")?.join("opencode"))
    }

    fn file_names(&self) -> &'static [&'static str] {
        &["plugins/pathrule.js"]
    }

    fn agent_variable(&self) -> Option<&'static str> {
        Some("OPENCODE")
    }

    fn event(&self, name: &str, event: &Fields) -> Option<Event> {
        let (folder, input, output) =
            (folder(event.text(&["cwd"]))?, event.object(&["input"]), event.object(&["output"]));
        let action = |holder| Some(tools::action(&input.text(&["tool"])?, holder, &["args"], &folder));
        let happening = match name {
            "session.created" => Happening::Started { fresh: false },
            "session.compacted" => Happening::Forgot,
            "chat.message" => {
                let typed = output.objects(&["parts"]).into_iter().filter(|part| !part.is_true("synthetic"));
                Happening::Prompted(
                    typed.filter_map(|part| part.text(&["text"])).collect::<Vec<_>>().join("\n"),
                )
            }
            "tool.execute.before" => Happening::Calling(action(&output)?, Advice::Later),
            "tool.execute.after" => Happening::Called(action(&input)?),
            "session.idle" if event.text(&["parent"]).is_none() => {
                Happening::Finishing { again: event.is_true("again") }
            }
            _ => return None,
        };
        let own = id(&input, &["sessionID"]).or_else(|| id(&input.object(&["properties"]), &["sessionID"]));
        let (session, subagent) = match id(event, &["parent"]) {
            None => (own, None),
            parent => (parent, own),
        };
        Some(Event { client: self.name(), session, subagent, folder, happening })
    }

    fn reply(&self, _: &str, Response { context, denial, notice }: &Response) -> Output {
        Output::json(json!({ "context": context, "denial": denial, "notice": notice }))
    }

    fn configure(&self, edits: &mut Edits) -> Result<()> {
        let plugin =
            PLUGIN.replacen("\"pathrule-hook\"", &json!(edits.hook().to_string_lossy()).to_string(), 1);
        edits.own_file(&self.hook_file()?, plugin)
    }

    fn configure_server(&self, edits: &mut Edits) -> Result<()> {
        let files = [self.folder()?.join("opencode.jsonc"), self.folder()?.join("opencode.json")];
        let entry = json!({ "type": "local", "command": [edits.program().to_string_lossy(), "mcp"] });
        // Each file may hold an entry of ours, but one is enough.
        let used = if edits.installs() { &files[usize::from(!files[0].exists())..][..1] } else { &files };
        used.iter().try_for_each(|file| servers_file::set(edits, file, "mcp", entry.clone()))
    }

    fn loads(&self, file: &Instructions) -> bool {
        file.is(&["AGENTS.md", "CLAUDE.md"]) && !file.is_included
    }

    fn passes_over(&self, file: &Preloaded, has: &dyn Fn(&str) -> bool) -> bool {
        file.entry == "CLAUDE.md" && has("AGENTS.md")
    }
}
