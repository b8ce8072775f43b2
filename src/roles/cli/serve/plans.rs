//! `pathrule serve plan`.

use anyhow::{Result, ensure};
use postgres::Client;
use serde_json::json;

use crate::core::team::names;
use crate::core::team::oversight::Plan;
use crate::features::server::plans::{self, Definition};
use crate::roles::cli::Context;
use crate::roles::cli::output::{ID, PLAIN};

const UNLIMITED: &str = "unlimited";

#[derive(Default, clap::Subcommand)]
pub enum Command {
    /// List the plans
    #[default]
    List,
    /// Define a plan, or change the given parts of one
    Set(Settings),
    /// Remove a plan that no organisation is assigned
    Remove {
        /// The plan's name
        name: String,
    },
    /// Put an organisation on a plan
    Assign {
        /// The organisation's name or id
        org: String,
        /// Without one, it goes back to the default plan
        plan: Option<String>,
    },
    /// List the organisations, with their plans and what they use
    Orgs,
}

#[derive(clap::Args)]
pub struct Settings {
    /// The plan's name
    name: String,
    /// Members and open invitations: a number, or `unlimited`
    #[arg(long, value_name = "N", value_parser = limit::<1>)]
    seats: Option<Limit>,
    /// Workspaces: a number, or `unlimited`
    #[arg(long, value_name = "N", value_parser = limit::<0>)]
    workspaces: Option<Limit>,
    /// Items that are not deleted, over all workspaces: a number, or `unlimited`
    #[arg(long, value_name = "N", value_parser = limit::<0>)]
    items: Option<Limit>,
    /// Any owner can choose it in the console
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    offered: Option<bool>,
    /// It applies to each organisation that is assigned no other
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    default: Option<bool>,
}

#[derive(Clone)]
struct Limit(Option<i64>);

fn limit<const LEAST: i64>(typed: &str) -> Result<Limit> {
    let number = (!typed.eq_ignore_ascii_case(UNLIMITED)).then(|| typed.parse().unwrap_or(-1));
    ensure!(
        number.is_none_or(|number| number >= LEAST),
        "give a whole number from {LEAST}, or `{UNLIMITED}`"
    );
    Ok(Limit(number))
}

fn limits(plan: &Plan) -> [String; 3] {
    [plan.seats, plan.workspaces, plan.items]
        .map(|limit| limit.map_or(UNLIMITED.to_owned(), |limit| limit.to_string()))
}

pub fn run(context: &mut Context, client: &mut Client, command: Command) -> Result<()> {
    match command {
        Command::List => {
            let columns =
                ["NAME", "SEATS", "WORKSPACES", "ITEMS", "OFFERED", "DEFAULT"].map(|name| (name, PLAIN));
            context.listing(
                plans::list(client)?,
                "No plan is defined, so nothing is limited.",
                columns,
                |own| {
                    let ([seats, workspaces, items], yes) =
                        (limits(&own.plan), |is: bool| if is { "yes" } else { "no" }.to_owned());
                    [
                        own.plan.name.clone(),
                        seats,
                        workspaces,
                        items,
                        yes(own.is_offered),
                        yes(own.is_default),
                    ]
                },
            )
        }
        Command::Orgs => {
            let columns = ["ID", "NAME", "OWNER", "PLAN", "SEATS", "WORKSPACES", "ITEMS"]
                .map(|name| (name, if name == "ID" { ID } else { PLAIN }));
            context.listing(plans::tenants(client)?, "There is no organisation yet.", columns, |org| {
                let [seats, workspaces, items] =
                    [org.used.seats, org.used.workspaces, org.used.items].map(|used| used.to_string());
                [
                    org.id.clone(),
                    org.name.clone(),
                    org.owner.clone(),
                    org.plan.clone().unwrap_or(UNLIMITED.to_owned()),
                    seats,
                    workspaces,
                    items,
                ]
            })
        }
        Command::Set(settings) => set(context, client, settings),
        Command::Remove { name } => {
            plans::remove(client, &name)?;
            context.report(json!({ "removed": name }), format!("Removed the plan {name}."))
        }
        Command::Assign { org, plan } => {
            let org = plans::assign(client, &org, plan.as_deref())?;
            let text = plan.as_ref().map_or(format!("{org} has no plan of its own."), |plan| {
                format!("{org} is on the plan {plan}.")
            });
            context.report(json!({ "org": org, "plan": plan }), text)
        }
    }
}

fn set(context: &mut Context, client: &mut Client, settings: Settings) -> Result<()> {
    let new = Definition {
        plan: Plan { name: names::name(&settings.name)?, ..Plan::default() },
        ..Definition::default()
    };
    let mut own = plans::find(client, &settings.name)?.unwrap_or(new);
    let plan = &mut own.plan;
    for (limit, given) in [
        (&mut plan.seats, settings.seats),
        (&mut plan.workspaces, settings.workspaces),
        (&mut plan.items, settings.items),
    ] {
        *limit = given.map_or(*limit, |given| given.0);
    }
    (own.is_offered, own.is_default) =
        (settings.offered.unwrap_or(own.is_offered), settings.default.unwrap_or(own.is_default));
    plans::define(client, &own)?;
    let [seats, workspaces, items] = limits(&own.plan);
    context.report(
        json!(own),
        format!(
            "The plan {} allows seats: {seats}, workspaces: {workspaces}, items: {items}.",
            own.plan.name
        ),
    )
}
