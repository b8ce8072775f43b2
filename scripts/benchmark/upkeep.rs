//! Times the detectors on a store with its repository. A fault of each of three kinds is planted, and must be found.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use pathrule::core::upkeep::reach::sample;
use serde_json::{Value, json};

use crate::{MIDDLE_SIZE, SIZES, Workspace, process};

const COMMITS: usize = 2_000;
const RUNS: usize = 3;

/// For `git fast-import`: every file, then commits of three files each, and last a rename.
fn history(files: &[String]) -> Result<String> {
    let (mut stream, mut random) = (String::new(), fastrand::Rng::with_seed(1));
    let start = jiff::Timestamp::now().as_second() - 3_600 * COMMITS as i64;
    for number in 0..=COMMITS {
        writeln!(
            stream,
            "commit refs/heads/main\ncommitter bench <bench@example.com> {} +0000\ndata 0",
            start + 3_600 * number as i64
        )?;
        let changed: Vec<&String> = if number == 0 {
            files.iter().collect()
        } else {
            (0..3).map(|_| &files[random.usize(..files.len())]).collect()
        };
        for file in changed {
            let text = format!("{file} {number}\n");
            writeln!(stream, "M 644 inline {}\ndata {}\n{text}", &file[1..], text.len())?;
        }
    }
    Ok(stream + "R services/s1 services/moved\n")
}

fn prepare(binary: &Path, items: usize) -> Result<Workspace> {
    let (mut workspace, mut lines) = (Workspace::empty(binary, items)?, Vec::new());
    workspace.corpus.write(&mut lines)?;
    let mut all =
        serde_json::Deserializer::from_slice(&lines).into_iter().collect::<Result<Vec<Value>, _>>()?;
    let scopes =
        all.iter().filter_map(|item| item["paths"][0].as_str()).filter(|scope| scope.starts_with("services"));
    let file =
        |scope: &str| sample(&format!("/{scope}{}", if scope.contains('.') { "" } else { "/main.rs" }));
    let files = Vec::from_iter(scopes.map(file).collect::<BTreeSet<_>>());
    let mut twin = all[items / 2].clone();
    twin["title"] = "A planted twin".into();
    all.extend([
        twin,
        json!({ "kind": "rule", "title": "a", "body": "Always use tabs." }),
        json!({ "kind": "rule", "title": "b", "body": "Never use tabs." }),
    ]);
    let run = |program: &Path, arguments: &[&str], input: &str| {
        process::run(workspace.command(program, arguments), input)
    };
    run(binary, &["import", "-"], &all.iter().map(|item| format!("{item}\n")).collect::<String>())?;
    for (arguments, input) in [
        (&["init", "-qb", "main"][..], ""),
        (&["fast-import", "--quiet"], &history(&files)?),
        (&["reset", "-q", "--hard"], ""),
    ] {
        run(Path::new("git"), arguments, input)?;
    }
    Ok(workspace)
}

pub fn run(binary: &Path) -> Result<()> {
    println!(
        "\n| Items | `suggestions`, s | Microseconds an item | Peak MB | `stats`, s |\n|---|---|---|---|---|"
    );
    for items in [SIZES[0], MIDDLE_SIZE, SIZES[1]] {
        let workspace = prepare(binary, items)?;
        let median = |command: &str| {
            let mut runs = (0..RUNS)
                .map(|_| process::run(workspace.command(binary, [command, "--json"]), ""))
                .collect::<Result<Vec<_>>>()?;
            runs.sort_by(|one, other| one.seconds.total_cmp(&other.seconds));
            anyhow::Ok(runs.swap_remove(RUNS / 2))
        };
        let (found, stats) = (median("suggestions")?, median("stats")?);
        for detector in ["renamed", "duplicate", "contradiction"] {
            ensure!(found.output.contains(&format!("\"{detector}\"")), "nothing was found by {detector}");
        }
        let each = found.seconds * 1e6 / items as f64;
        println!(
            "| {items} | {:.2} | {each:.0} | {:.0} | {:.2} |",
            found.seconds, found.peak_megabytes, stats.seconds
        );
    }
    Ok(())
}
