//! `pathrule token`.

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;

use crate::core::team::api::{CiToken, CreateCiToken, RevokeCiToken};
use crate::roles::cli::output::{DIM, ID, PLAIN};
use crate::roles::cli::{Context, view};

#[derive(Subcommand, Default)]
pub enum Command {
    /// Print a new token, which reads what you can of this workspace and changes nothing
    Create {
        /// What it is for
        #[arg(default_value = "ci")]
        name: String,
        /// How long it lasts, up to 365
        #[arg(long, default_value_t = 90, value_name = "N")]
        days: u16,
    },
    /// List your tokens, or for an admin all
    #[default]
    #[command(alias = "ls")]
    List,
    /// End a token at once
    Revoke {
        /// Its name, its id, or the start of that
        id: String,
    },
}

pub fn run(context: &mut Context, command: Command) -> Result<()> {
    context.ensure_person()?;
    let (_, link, remote) = super::shared(context)?;
    match command {
        Command::Create { name, days } => {
            let made = remote.call(&[&link.id], &CreateCiToken { name, days })?;
            context.report(json!(made), &made.token)?;
            context.out.note(&format!(
                "it is shown only now; in CI, set PATHRULE_TOKEN to it and PATHRULE_SERVER to {}",
                link.server
            ));
            Ok(())
        }
        Command::List => {
            let columns = [("ID", ID), ("NAME", PLAIN), ("MADE BY", PLAIN), ("EXPIRES", DIM)];
            context.listing(remote.list::<CiToken>(&[&link.id])?, "There is no token.", columns, |token| {
                [token.id.clone(), token.name.clone(), token.made_by.clone(), view::time(token.expires_at)]
            })
        }
        Command::Revoke { id } => {
            let mut tokens = remote.list::<CiToken>(&[&link.id])?;
            tokens.retain(|token| token.name == id || !id.is_empty() && token.id.starts_with(id.trim()));
            let [CiToken { id, .. }] = &tokens[..] else {
                anyhow::bail!("{} tokens fit that; see `pathrule token list`", tokens.len())
            };
            remote.call(&[&link.id, id], &RevokeCiToken {})?;
            context.report(json!({ "revoked": id }), "Revoked the token.")
        }
    }
}
