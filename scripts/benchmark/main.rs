//! Times the release binary against `/bin/true`. The two take turns, so both meet the same noise.

mod cases;
mod console;
mod corpus;
mod database;
mod meaning;
mod process;
mod team;
mod tools;
mod upkeep;

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cases::{CASES, Case};
use corpus::Corpus;

const SIZES: [usize; 2] = [2_000, 100_000];
/// Only imported, to show how that time grows.
const MIDDLE_SIZE: usize = 20_000;
const DIFF_LINES: [usize; 3] = [1_000, 10_000, 100_000];
const WARM_UP_RUNS: usize = 20;
const RUNS: usize = 400;
/// Fewer, since the tools that write must not grow the small store much.
const TOOL_RUNS: usize = 100;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let binary = PathBuf::from(arguments.next().context("usage: bench BINARY [WORD]")?);
    let filter = arguments.next().unwrap_or_default();

    match filter.as_str() {
        "team" => return team::run(&binary),
        "console" => return console::run(&binary),
        "upkeep" => return upkeep::run(&binary),
        _ => {}
    }

    println!("| Import | Seconds | Microseconds an item | Peak MB | Store MB |\n|---|---|---|---|---|");
    let small = Workspace::new(&binary, SIZES[0])?;
    Workspace::new(&binary, MIDDLE_SIZE)?;
    let mut workspaces = [small, Workspace::new(&binary, SIZES[1])?];

    println!(
        "\n| Call | Items | Median ms | × `/bin/true` | Mean × | Target | Peak MB |\n|---|---|---|---|---|---|---|"
    );
    for case in CASES.iter().filter(|case| case.name.contains(&filter)) {
        for (workspace, target) in workspaces.iter_mut().zip(case.targets) {
            let timing = workspace.time(case)?;
            timing.print(case.name, &workspace.corpus.items.to_string(), target);
        }
    }
    time_tools(&binary, &mut workspaces, &filter)?;
    Timing::of(RUNS, || process::run(baseline(), ""))?.print("`/bin/true`", "", None);
    let node = || {
        let mut node = Command::new("node");
        node.args(["-e", "0"]).env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        process::run(node, "")
    };
    match Timing::of(30, node) {
        Ok(timing) => timing.print("`node -e 0`", "", None),
        Err(error) => println!("\n`node -e 0` was not timed: {error}"),
    }
    if "check".contains(&filter) {
        println!("\n| `check`, lines added | Median ms | Microseconds a line | Peak MB |\n|---|---|---|---|");
        DIFF_LINES.into_iter().try_for_each(|lines| workspaces[0].time_check(&binary, lines))?;
    }
    // Last, since a child's peak memory counts this process's, and the comparison loads the model.
    if "meaning".contains(&filter) {
        meaning::run(&binary, &mut workspaces)?;
    }
    Ok(())
}

fn time_tools(binary: &Path, workspaces: &mut [Workspace], filter: &str) -> Result<()> {
    const START: &str = "mcp: start to first answer";
    for workspace in workspaces.iter().filter(|_| START.contains(filter)) {
        let timing = Timing::of(RUNS, || {
            let server = tools::Server::start(workspace.command(binary, ["mcp"]))?;
            Ok(process::Run {
                seconds: server.first_answer,
                peak_megabytes: server.peak_megabytes()?,
                output: String::new(),
            })
        });
        timing?.print(START, &workspace.corpus.items.to_string(), Some(20.0));
    }
    for tool in tools::TOOLS {
        let name = format!("mcp: {}", tool.0);
        for workspace in workspaces.iter_mut().filter(|_| name.contains(filter)) {
            let mut server = tools::Server::start(workspace.command(binary, ["mcp"]))?;
            let timing = Timing::of(TOOL_RUNS, || {
                <dyn tools::Endpoint>::time(&mut server, tool, &mut workspace.corpus)
            });
            timing?.print(&name, &workspace.corpus.items.to_string(), None);
        }
    }
    Ok(())
}

struct Workspace {
    folder: tempfile::TempDir,
    root: PathBuf,
    corpus: Corpus,
}

impl Workspace {
    /// Sets up a repository as a user would.
    fn empty(binary: &Path, items: usize) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let root = folder.path().join("repo");
        fs::create_dir_all(root.join(".git"))?;
        let workspace = Self { folder, root, corpus: Corpus::new(items, 1) };
        process::run(workspace.command(binary, ["setup", "--yes", "--client", "claude"]), "")?;
        Ok(workspace)
    }

    /// Also prints how long its import took.
    fn new(binary: &Path, items: usize) -> Result<Self> {
        let mut workspace = Self::empty(binary, items)?;
        let file = workspace.folder.path().join("items.jsonl");
        workspace.corpus.write(&mut BufWriter::new(File::create(&file)?))?;
        let run = process::run(workspace.command(binary, [Path::new("import"), &file]), "")?;
        let size = fs::metadata(workspace.folder.path().join("home/pathrule.db"))?.len() as f64 / 1e6;
        let each = run.seconds * 1e6 / items as f64;
        println!(
            "| {items} items | {:.2} | {each:.0} | {:.0} | {size:.0} |",
            run.seconds, run.peak_megabytes
        );
        Ok(workspace)
    }

    fn command(
        &self,
        program: &Path,
        arguments: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>,
    ) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.root).env_clear();
        command.env("HOME", self.folder.path()).env("PATHRULE_HOME", self.folder.path().join("home"));
        command
    }

    fn time(&mut self, case: &Case) -> Result<Timing> {
        let bin = self.folder.path().join("home/bin");
        Timing::of(RUNS, || {
            let call = (case.call)(&mut self.corpus, &self.root);
            let command = match call.arguments.is_empty() {
                true => self.command(&bin.join("pathrule-hook"), ["claude"]),
                false => self.command(&bin.join("pathrule"), &call.arguments),
            };
            let run = process::run(command, &call.input)?;
            let is_right =
                run.output.contains(case.expected) && run.output.is_empty() == case.expected.is_empty();
            ensure!(
                is_right && !run.output.contains("systemMessage"),
                "{} printed {:?}",
                case.name,
                run.output
            );
            Ok(run)
        })
    }

    fn time_check(&mut self, binary: &Path, lines: usize) -> Result<()> {
        let diff = self.corpus.diff(lines);
        let timing = Timing::of(20, || {
            let run = process::run(self.command(binary, ["check"]), &diff)?;
            ensure!(run.output.contains("0 violations"), "check printed {:?}", run.output);
            Ok(run)
        })?;
        let (seconds, peak) = (timing.seconds[timing.seconds.len() / 2], timing.peak_megabytes);
        println!("| {lines} | {:.1} | {:.2} | {peak:.0} |", seconds * 1e3, seconds * 1e6 / lines as f64);
        Ok(())
    }
}

fn verdict(figure: f64, target: Option<f64>) -> String {
    target.map_or(String::new(), |target| format!("{target}{}", if figure > target { " MISSED" } else { "" }))
}

fn baseline() -> Command {
    let mut command = Command::new("/bin/true");
    command.env_clear();
    command
}

struct Timing {
    seconds: Vec<f64>,
    baseline: Vec<f64>,
    peak_megabytes: f64,
}

impl Timing {
    fn of(runs: usize, mut run: impl FnMut() -> Result<process::Run>) -> Result<Self> {
        let mut timing = Self { seconds: Vec::new(), baseline: Vec::new(), peak_megabytes: 0.0 };
        for turn in 0..WARM_UP_RUNS + runs {
            let (baseline, run) = (process::run(baseline(), "")?, run()?);
            if turn >= WARM_UP_RUNS {
                timing.baseline.push(baseline.seconds);
                timing.seconds.push(run.seconds);
                timing.peak_megabytes = timing.peak_megabytes.max(run.peak_megabytes);
            }
        }
        timing.seconds.sort_by(f64::total_cmp);
        timing.baseline.sort_by(f64::total_cmp);
        Ok(timing)
    }

    fn print(&self, name: &str, items: &str, target: Option<f64>) {
        let [median, baseline] = [&self.seconds, &self.baseline].map(|times| times[times.len() / 2]);
        let (ratio, mean) =
            (median / baseline, self.seconds.iter().sum::<f64>() / self.baseline.iter().sum::<f64>());
        let target = verdict(ratio, target);
        println!(
            "| {name} | {items} | {:.2} | {ratio:.1} | {mean:.1} | {target} | {:.1} |",
            median * 1e3,
            self.peak_megabytes
        );
    }
}
