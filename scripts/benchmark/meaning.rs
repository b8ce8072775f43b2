//! Times routing by meaning, and the same model under ONNX Runtime.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use pathrule::core::knowledge::{Content, Id, Kind, VersionNum};
use pathrule::core::meaning::index::quantise;
use pathrule::core::meaning::passages;
use pathrule::features::daemon::client;
use pathrule::features::daemon::protocol::{Question, Reply};
use pathrule::features::home::Home;
use pathrule::features::network;
use pathrule::features::semantic::Choice;
use pathrule::features::semantic::hub::{Hub, Wanted};
use pathrule::features::semantic::model::Model;
use pathrule::store::{Embedded, Store};
use serde_json::{Value, json};

use crate::{RUNS, Timing, Workspace, cases, process};

/// As many as the items of real instruction files have, on average.
const VECTORS_PER_ITEM: usize = 4;
const WIDTH: usize = 384;
const ONNX_MODEL: &str = "Xenova/all-MiniLM-L6-v2";
const ONNX_FILE: Wanted = Wanted { name: "onnx/model.onnx", is_required: true, check: None };
const QUERY_WORDS: usize = 14;
const LONG_QUERY_WORDS: usize = 2_000;

/// A workspace whose daemon runs, until this is dropped.
struct Running<'a> {
    workspace: &'a mut Workspace,
    binary: &'a Path,
}

/// English, since the time depends on the tokens: the paragraphs of this project's docs.
fn paragraphs() -> Result<Vec<String>> {
    let mut text = String::new();
    for page in ["guide", "checks", "delivery", "import", "mcp", "clients", "architecture"] {
        text += &std::fs::read_to_string(format!("docs/{page}.md"))?;
    }
    Ok(text.split("\n\n").filter(|part| part.len() > 100).map(str::to_owned).collect())
}

fn query(paragraphs: &[String], words: usize) -> String {
    let all =
        paragraphs.iter().cycle().skip(fastrand::usize(..paragraphs.len())).flat_map(|text| text.split(' '));
    all.filter(|word| word.chars().all(char::is_alphabetic)).take(words).collect::<Vec<_>>().join(" ")
}

pub fn run(binary: &Path, workspaces: &mut [Workspace]) -> Result<()> {
    let (paragraphs, mut empty) = (paragraphs()?, Workspace::empty(binary, 0)?);
    let empty = Running { workspace: &mut empty, binary };
    empty.pathrule(&["semantic", "enable"])?;
    let choice = Store::open(&empty.home().store_path())?.setting::<Choice>()?.context("no model")?;
    println!(
        "\n| Prompt | Items | Median ms | × `/bin/true` | Mean × | Target | Peak MB |\n|---|---|---|---|---|---|---|"
    );
    let mut daemons = Vec::new();
    for (workspace, target) in workspaces.iter_mut().zip([35.0, 70.0]) {
        daemons.push(Running { workspace, binary }.time_prompts(&choice, &paragraphs, target)?);
    }
    let table = format!(
        "\n| Daemon | Ready after, seconds | Peak MB | Processor ticks in 3 idle seconds |\n|---|---|---|---|\n{}",
        daemons.concat()
    );
    println!("{table}{}", empty.compare(&choice, &paragraphs)?);
    Ok(())
}

impl Running<'_> {
    fn pathrule(&self, arguments: &[&str]) -> Result<process::Run> {
        let mut command = self.workspace.command(self.binary, arguments);
        let is_for_network = |name: &str| name.starts_with("HF_") || network::is_setting(name);
        command.envs(std::env::vars().filter(|(name, _)| is_for_network(name)));
        process::run(command, "")
    }

    fn home(&self) -> Home {
        Home::at(self.workspace.folder.path().join("home"))
    }

    fn compare(&self, choice: &Choice, paragraphs: &[String]) -> Result<String> {
        let (home, store) = (self.home(), Store::open(&self.home().store_path())?);
        let workspace = store.workspaces()?[0].num;
        let queries: Vec<String> = (0..RUNS).map(|_| query(paragraphs, QUERY_WORDS)).collect();
        let mut seconds = Vec::new();
        for text in queries.iter().cloned() {
            let (question, started) = (
                Question::Nearest { workspace, kind: None, text, model: choice.digest.clone(), waits: true },
                Instant::now(),
            );
            ensure!(
                matches!(client::ask(&home, &question, Duration::from_secs(5))?, Reply::Nearest { .. }),
                "no answer"
            );
            seconds.push(started.elapsed().as_secs_f64());
        }
        seconds.sort_by(f64::total_cmp);

        let items: Vec<Content> = (0..4 * paragraphs.len())
            .map(|n| Content::new(Kind::Memory, format!("Note {n}"), &paragraphs[n % paragraphs.len()]))
            .collect();
        let file = self.workspace.folder.path().join("notes.jsonl");
        std::fs::write(&file, items.iter().map(|item| format!("{}\n", json!(item))).collect::<String>())?;
        let started = Instant::now();
        self.pathrule(&["import", &file.to_string_lossy()])?;
        while !self.pathrule(&["semantic", "status", "--json"])?.output.contains("\"pending\":0") {
            std::thread::sleep(Duration::from_millis(100));
        }
        let indexing = started.elapsed().as_secs_f64();

        let model = Model::load(&choice.name, &choice.folder)?;
        let tokens = |texts: &[String]| {
            texts.iter().map(|text| model.passage_tokens(text)).collect::<Result<Vec<_>>>()
        };
        let (query_tokens, passage_tokens) =
            (tokens(&queries)?, tokens(&items.iter().flat_map(passages::of).collect::<Vec<_>>())?);
        let onnx = Hub::new(&home).fetch(ONNX_MODEL, &[ONNX_FILE], &|_, _, _| {})?.join(ONNX_FILE.name);
        let mut node = Command::new("node");
        node.arg("scripts/benchmark/onnx.mjs").arg(onnx);
        let input = json!({ "queries": query_tokens, "passages": passage_tokens }).to_string();
        let theirs: Value = serde_json::from_str(&process::run(node, &input)?.output)?;
        let mut least = 1.0f64;
        for (text, vector) in queries.iter().zip(theirs["vectors"].as_array().context("no vectors")?) {
            least = least.min(
                model
                    .query(text)?
                    .iter()
                    .enumerate()
                    .map(|(at, own)| f64::from(*own) * vector[at].as_f64().unwrap_or(0.0))
                    .sum(),
            );
        }

        let count = |texts: &[Vec<u32>]| texts.iter().map(Vec::len).sum::<usize>();
        let row = |name: &str, query: f64, indexing: f64| {
            format!(
                "| {name} | {:.1} | {:.0} | {:.0} |\n",
                query * 1e3,
                items.len() as f64 / indexing,
                count(&passage_tokens) as f64 / indexing
            )
        };
        let figure = |name: &str| theirs[name].as_f64().unwrap_or(f64::NAN);
        let table = format!(
            "\n| Engine | Median ms a query | Items a second | Tokens a second |\n|---|---|---|---|\n{}{}\n{} tokens a query. The least cosine between the two engines' vectors is {least:.5}.",
            row("Pathrule", seconds[seconds.len() / 2], indexing),
            row("ONNX Runtime", figure("query"), figure("indexing")),
            count(&query_tokens) / queries.len(),
        );
        Ok(table)
    }

    /// Returns its row of the table of daemons.
    fn time_prompts(&mut self, choice: &Choice, paragraphs: &[String], target: f64) -> Result<String> {
        let (home, items) = (self.home(), self.workspace.corpus.items.to_string());
        generate_vectors(&Store::open(&home.store_path())?, choice)?;
        let started = Instant::now();
        self.pathrule(&["daemon", "start"])?;
        while !self.pathrule(&["semantic", "status", "--json"])?.output.contains("\"pending\":0") {
            std::thread::sleep(Duration::from_millis(10));
        }
        let (ready, daemon) = (started.elapsed().as_secs_f64(), client::status(&home)?.process);
        let mut time = |name: &str, words: usize, runs: usize, is_frozen: bool, target: Option<f64>| {
            let timing = Timing::of(runs, || {
                let text = format!("{} {}", query(paragraphs, words), self.workspace.corpus.words(2));
                let call = cases::prompt(&self.workspace.root, text);
                let _ = std::fs::remove_file(home.marker(pathrule::features::daemon::TOLD_MARKER));
                let run = process::run(
                    self.workspace.command(&home.installed("pathrule-hook"), ["claude"]),
                    &call.input,
                )?;
                ensure!(
                    run.output.contains("by words alone") == is_frozen,
                    "{name} printed {:?}",
                    run.output
                );
                Ok(run)
            });
            timing.map(|timing| timing.print(name, &items, target))
        };
        time("hook: prompt by meaning", QUERY_WORDS - 2, RUNS, false, Some(target))?;
        time("hook: prompt by meaning, 2,000 words", LONG_QUERY_WORDS, 50, false, None)?;
        std::thread::sleep(Duration::from_secs(1));
        let (peak, before) = (process::peak_megabytes(daemon)?, ticks(daemon)?);
        std::thread::sleep(Duration::from_secs(3));
        let idle = ticks(daemon)? - before;
        Command::new("sh").args(["-c", &format!("kill -STOP {daemon}")]).status()?;
        time("hook: prompt, daemon frozen", QUERY_WORDS - 2, 20, true, None)?;
        Ok(format!("| {items} items | {ready:.1} | {peak:.0} | {idle} |\n"))
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let _ = self.pathrule(&["semantic", "disable"]);
    }
}

/// Embedding 100,000 items would take most of an hour, and a search takes as long over any vectors.
fn generate_vectors(store: &Store, choice: &Choice) -> Result<()> {
    let vector = |_| (0..WIDTH).map(|_| (fastrand::f32() - 0.5) * (12.0 / WIDTH as f32).sqrt()).collect();
    let pool: Vec<Vec<u8>> =
        (0..1_000).map(|_| quantise(&(0..VECTORS_PER_ITEM).map(vector).collect::<Vec<_>>())).collect();
    store.writing(|| {
        store.heads_after(VersionNum(0), &choice.digest, u32::MAX)?.iter().try_for_each(|head| {
            let vectors = pool[fastrand::usize(..pool.len())].clone();
            store.save_vectors(
                head.item,
                &choice.digest,
                &Embedded { version: head.version, digest: Id::of(&0), vectors },
            )
        })
    })?;
    store.set_setting(Some(choice))
}

fn ticks(process: u32) -> Result<u64> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
    Ok(stat.split(' ').skip(13).take(2).filter_map(|field| field.parse::<u64>().ok()).sum())
}
