//! Downloads. Each is made a page at a time, so that its size costs the server no memory.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use tokio::sync::mpsc::Sender;

use super::{Call, accounts};
use crate::core::team::account::{Session, WhoAmI};
use crate::core::team::api::{MAX_PAGE, Org, Workspace};
use crate::core::team::feed::ReadFeed;
use crate::core::team::oversight::{ReadTrail, TrailEntry};

const COLUMNS: [&str; 11] =
    ["time", "workspace", "member", "client", "session", "moment", "path", "item", "title", "form", "note"];

/// Takes the parts of a download, or the failure that ends it.
pub type Parts = Sender<Result<Vec<u8>>>;

/// A spreadsheet takes a cell that starts with one of these for a formula, also in its wide form.
fn as_text(cell: &str) -> String {
    let is_formula = cell.starts_with(['\t', '\r', '\n'])
        || cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula { format!("'{cell}") } else { cell.to_owned() }
}

fn csv_rows<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Result<Vec<u8>> {
    // Quoted always, since some spreadsheets also split at a semicolon.
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    rows.into_iter().try_for_each(|row| writer.write_record(row.map(|cell| as_text(&cell))))?;
    Ok(writer.into_inner()?)
}

fn json_lines<T: Serialize>(kind: &str, records: impl IntoIterator<Item = T>) -> Vec<u8> {
    records.into_iter().flat_map(|record| format!("{}\n", json!({ kind: record })).into_bytes()).collect()
}

async fn send_trail(
    call: &Call,
    org: &str,
    filter: ReadTrail,
    parts: &Parts,
    format: impl Fn(Vec<TrailEntry>) -> Result<Vec<u8>>,
) -> Result<()> {
    let mut page = ReadTrail { limit: Some(MAX_PAGE), before: None, ..filter };
    loop {
        let trail = call.ask(&[org], page.clone()).await?;
        parts.send(format(trail.items)).await?;
        page.before = trail.next;
        if page.before.is_none() {
            return Ok(());
        }
    }
}

pub async fn trail(call: &Call, org: &str, filter: ReadTrail, parts: &Parts) -> Result<()> {
    // Without the mark, Excel does not read it as UTF-8.
    parts.send(Ok(["\u{feff}".into(), csv_rows([COLUMNS.map(str::to_owned)])?].concat())).await?;
    let row = |TrailEntry { workspace, title, activity: a }| {
        let [email, path, item, title, form, note] =
            [a.email, a.path, a.item, title, a.form, a.note].map(Option::unwrap_or_default);
        [a.at.to_string(), workspace, email, a.client, a.session, a.moment, path, item, title, form, note]
    };
    send_trail(call, org, filter, parts, |entries| csv_rows(entries.into_iter().map(row))).await
}

/// The account and all that the caller has written or done, where they can still see it.
pub async fn account(call: &Call, parts: &Parts) -> Result<()> {
    let (account, orgs) = (call.ask(&[], WhoAmI {}).await?, call.list::<Org>(&[]).await?);
    let start = [
        json_lines(
            "account",
            [
                json!({ "id": account.id, "email": account.email, "security": accounts::security(call).await? }),
            ],
        ),
        json_lines("organisation", &orgs),
        json_lines("sign_in", call.list::<Session>(&[]).await?),
    ];
    parts.send(Ok(start.concat())).await?;
    let signature = format!(" <{}>", account.email);
    for workspace in call.list::<Workspace>(&[]).await? {
        parts.send(Ok(json_lines("workspace", [&workspace]))).await?;
        let mut after = Some(0);
        while let Some(position) = after {
            let feed = call.ask(&[&workspace.id], ReadFeed { after: position, limit: None }).await?;
            let versions = json_lines(
                "version",
                feed.versions.iter().filter(|version| version.author.ends_with(&signature)),
            );
            let suggestions =
                json_lines("suggestion", feed.suggestions.iter().filter(|one| one.sender == account.email));
            parts.send(Ok([versions, suggestions].concat())).await?;
            after = feed.standing.filter(|standing| feed.through < standing.head).map(|_| feed.through);
        }
    }
    for org in orgs {
        let own = ReadTrail { email: Some(account.email.clone()), ..ReadTrail::default() };
        send_trail(call, &org.id, own, parts, |entries| Ok(json_lines("activity", entries))).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_is_a_formula() {
        let row = ["=1+1", " @x", "-2", "\t=1", "＋1", "a;=1", "say \"hi\""].map(str::to_owned);
        let expected = "\"'=1+1\",\"' @x\",\"'-2\",\"'\t=1\",\"'＋1\",\"a;=1\",\"say \"\"hi\"\"\"\n";
        assert_eq!(String::from_utf8(csv_rows([row]).unwrap()).unwrap(), expected);
    }
}
