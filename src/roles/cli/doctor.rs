//! `pathrule doctor`.

use anyhow::Result;

use super::output::{BOLD, DIM, PLAIN, WARNING};
use super::table::Table;
use super::{Context, Reported, view};
use crate::features::doctor::{self, Problem, StoreHealth};

pub fn run(context: &mut Context) -> Result<()> {
    let (diagnosis, out) =
        (doctor::diagnose(&context.home, context.folder().ok().as_deref()), &mut context.out);
    if out.json {
        out.value(&diagnosis)?;
        return Reported::unless(diagnosis.problems.is_empty());
    }
    let word = |fact: bool| if fact { "yes" } else { "no" };
    let mut table = Table::new([
        ("CLIENT", BOLD),
        ("INSTALLED", PLAIN),
        ("REGISTERED", PLAIN),
        ("MCP", PLAIN),
        ("TRUSTED", PLAIN),
        ("LAST CALLED", DIM),
    ]);
    for client in &diagnosis.clients {
        let last_called = client.last_called.map_or("never".to_owned(), view::time);
        table.row([
            client.name,
            word(client.installed),
            word(client.registered),
            word(client.has_mcp_server),
            client.trusted.map_or("not needed", word),
            &last_called,
        ]);
    }
    table.print(out)?;
    let store = match diagnosis.store {
        StoreHealth::Absent => "does not exist yet",
        StoreHealth::Ok => "passes its integrity check",
        StoreHealth::Faulty => "cannot be used",
    };
    out.line(format!(
        "\n{}",
        view::field("store", &format!("{} {store}", context.home.store_path().display()))
    ))?;
    let network = if diagnosis.network.is_empty() {
        "nothing is contacted".to_owned()
    } else {
        diagnosis.network.join(", ")
    };
    out.line(view::field("network", &network))?;
    for Problem { problem, fix } in &diagnosis.problems {
        out.styled(&[(WARNING, "\nproblem: "), (PLAIN, problem), (BOLD, "\n    fix: "), (PLAIN, fix)])?;
    }
    if diagnosis.problems.is_empty() {
        out.line("\nNo problems found.")?;
    }
    Reported::unless(diagnosis.problems.is_empty())
}
