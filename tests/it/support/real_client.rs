//! Runs a real coding agent, as pinned in `tests/clients`, against the scripted model.
//!
//! Hooks and trust come from the machine's home alone: no flag here waives trust in a hook, and the client
//! is not given `PATHRULE_HOME`.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::model::{Model, Request};
use super::{Machine, PROJECT, run};

pub const SUBTASK: &str = "scripted-subtask";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RealClient {
    Claude,
    Codex,
    Gemini,
    Copilot,
    Opencode,
}

#[derive(Clone, Debug)]
pub enum Step {
    Read(&'static str),
    /// A new file, and its one line.
    Write(&'static str, &'static str),
    Shell(&'static str),
    /// Writes a memory for `/web` with this text, through MCP.
    Remember(&'static str),
    Subagent(Vec<Step>),
    /// The model ends its turn.
    Finish,
    /// Codex runs its subagents in the background.
    Wait,
}

pub struct Call {
    pub name: &'static str,
    pub input: Value,
    pub namespace: Option<&'static str>,
}

impl RealClient {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// The client's program, with nothing of this machine's but `PATH`, which finds Node.
    pub fn command(self, machine: &Machine) -> Command {
        let program = Path::new(PROJECT).join("tests/clients/node_modules/.bin").join(self.name());
        assert!(program.exists(), "{} is missing; `scripts/test` installs it", program.display());
        let mut command = machine.program("timeout");
        command
            .args(["-k", "5", "120"])
            .arg(program)
            .env_remove("PATHRULE_HOME")
            .env("PATH", std::env::var_os("PATH").unwrap());
        command
    }

    /// What the model was sent on each turn, with the state of `watched` then.
    pub fn converse(self, machine: &Machine, prompt: &str, steps: Vec<Step>, watched: &str) -> Vec<Request> {
        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let url = format!("http://{}", server.server_addr());
        let mut command = self.command(machine);
        command.envs(["HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, &url))).env("NO_PROXY", "127.0.0.1");
        self.aim(&mut command, &url, prompt);

        let (repo, watched): (PathBuf, _) = (machine.repo.clone(), machine.repo.join(watched));
        let mut model = Model {
            client: self,
            repo,
            watched,
            steps: steps.into(),
            subagent_steps: [].into(),
            spawn_id: None,
            requests: vec![],
        };
        let ran = std::thread::scope(|scope| {
            scope.spawn(|| model.serve(&server));
            let ran = run(&mut command, "");
            server.unblock();
            ran
        });
        let log = format!("{}{}", ran.stdout, ran.stderr);
        assert_eq!((ran.code, model.steps.len(), model.subagent_steps.len()), (Some(0), 0, 0), "{log}");
        model.requests
    }

    fn aim(self, command: &mut Command, url: &str, prompt: &str) {
        match self {
            Self::Claude => command
                .args(["-p", prompt, "--allowedTools", "Read,Edit,Write,Bash,Agent,mcp__pathrule", "--permission-mode", "acceptEdits"])
                .envs([("ANTHROPIC_BASE_URL", url), ("ANTHROPIC_API_KEY", "dummy"), ("DISABLE_AUTOUPDATER", "1")])
                .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            Self::Codex => command
                .args(["exec", "--dangerously-bypass-approvals-and-sandbox", "-m", "gpt-6.3-astra", "-c"])
                .arg(format!(r#"model_providers.mock={{name="mock",base_url="{url}/v1",env_key="MOCK_KEY",wire_api="responses"}}"#))
                .args(["-c", "model_provider=mock", "-c", "analytics.enabled=false", "-c", "check_for_update_on_startup=false", prompt])
                .env("MOCK_KEY", "dummy"),
            // Only Vertex mode takes another address without a change to the settings.
            Self::Gemini => command
                .args(["-p", prompt, "-m", "gemini-2.5-pro", "--approval-mode", "yolo"])
                .envs([("GOOGLE_GENAI_USE_VERTEXAI", "true"), ("GOOGLE_VERTEX_BASE_URL", url), ("GOOGLE_API_KEY", "dummy")])
                .envs([("GEMINI_TELEMETRY_ENABLED", "false"), ("GEMINI_CLI_TRUST_WORKSPACE", "true")]),
            Self::Copilot => command
                .args(["-p", prompt, "--allow-all-tools"])
                .envs([("COPILOT_OFFLINE", "true"), ("COPILOT_AUTO_UPDATE", "false"), ("COPILOT_MODEL", "claude-sonnet-4.5")])
                .envs([("COPILOT_PROVIDER_API_KEY", "dummy"), ("COPILOT_PROVIDER_WIRE_API", "completions")])
                .env("COPILOT_PROVIDER_BASE_URL", format!("{url}/v1")),
            Self::Opencode => {
                let (options, models) = (json!({ "baseURL": format!("{url}/v1"), "apiKey": "dummy" }), json!({ "scripted": {} }));
                let config = json!({ "provider": { "mock": { "npm": "@ai-sdk/openai-compatible", "options": options, "models": models } } });
                command
                    .args(["run", "--auto", "-m", "mock/scripted", prompt])
                    .envs(["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD"].map(|what| (format!("OPENCODE_DISABLE_{what}"), "1")))
                    .envs([("OPENCODE_CONFIG_CONTENT", config.to_string().as_str()), ("npm_config_offline", "true")])
            }
        };
    }

    /// The tool call that this client's model would make.
    pub fn call(self, step: &Step, repo: &Path) -> Call {
        let call = |name, input| Call { name, input, namespace: None };
        // Codex's models reach files and the shell only from a script.
        let script =
            |tool: &str, input: Value| call("exec", format!("text(await tools.{tool}({input}));").into());
        let team = |name, input| Call { name, input, namespace: Some("collaboration") };
        let memory = |text| json!({ "title": "Learned", "content": text, "node_path": "/web" });
        match (self, step) {
            (Self::Claude, Step::Remember(text)) => {
                call("mcp__pathrule__pathrule_write_memory", memory(text))
            }
            (Self::Codex, Step::Remember(text)) => {
                script("mcp__pathrule__pathrule_write_memory", memory(text))
            }
            (Self::Gemini, Step::Remember(text)) => call("mcp_pathrule_pathrule_write_memory", memory(text)),
            (Self::Copilot, Step::Remember(text)) => call("pathrule-pathrule_write_memory", memory(text)),
            (Self::Opencode, Step::Remember(text)) => call("pathrule_pathrule_write_memory", memory(text)),
            (Self::Claude, Step::Read(path)) => call("Read", json!({ "file_path": repo.join(path) })),
            (Self::Claude, Step::Write(path, text)) => {
                call("Write", json!({ "file_path": repo.join(path), "content": text }))
            }
            (Self::Claude, Step::Shell(command)) => call("Bash", json!({ "command": command })),
            (Self::Claude, Step::Subagent(_)) => call(
                "Agent",
                json!({ "description": "help", "prompt": SUBTASK, "subagent_type": "general-purpose", "run_in_background": false }),
            ),
            (Self::Codex, Step::Read(path)) => {
                script("exec_command", json!({ "cmd": format!("cat {path}") }))
            }
            (Self::Codex, Step::Write(path, text)) => script(
                "apply_patch",
                format!("*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch\n").into(),
            ),
            (Self::Codex, Step::Shell(command)) => script("exec_command", json!({ "cmd": command })),
            (Self::Codex, Step::Subagent(_)) => team(
                "spawn_agent",
                json!({ "message": SUBTASK, "task_name": "helper", "fork_turns": "none" }),
            ),
            (Self::Codex, Step::Wait) => team("wait_agent", json!({})),
            (Self::Gemini, Step::Read(path)) => call("read_file", json!({ "file_path": path })),
            (Self::Gemini, Step::Write(path, text)) => {
                call("write_file", json!({ "file_path": path, "content": text }))
            }
            (Self::Gemini, Step::Shell(command)) => call("run_shell_command", json!({ "command": command })),
            (Self::Gemini, Step::Subagent(_)) => {
                call("invoke_agent", json!({ "agent_name": "generalist", "prompt": SUBTASK }))
            }
            (Self::Copilot, Step::Read(path)) => call("view", json!({ "path": repo.join(path) })),
            (Self::Copilot, Step::Write(path, text)) => {
                call("create", json!({ "path": repo.join(path), "file_text": text }))
            }
            (Self::Copilot, Step::Subagent(_)) => call(
                "task",
                json!({ "description": "help", "prompt": SUBTASK, "name": "helper", "agent_type": "general-purpose", "mode": "sync" }),
            ),
            (Self::Copilot | Self::Opencode, Step::Shell(command)) => {
                call("bash", json!({ "command": command, "description": "run" }))
            }
            (Self::Opencode, Step::Read(path)) => call("read", json!({ "filePath": repo.join(path) })),
            (Self::Opencode, Step::Write(path, text)) => {
                call("write", json!({ "filePath": repo.join(path), "content": text }))
            }
            (Self::Opencode, Step::Subagent(_)) => {
                call("task", json!({ "description": "help", "prompt": SUBTASK, "subagent_type": "general" }))
            }
            _ => panic!("{self:?} has no tool for {step:?}"),
        }
    }
}
