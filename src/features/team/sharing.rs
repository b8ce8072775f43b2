//! Ties a workspace to one on a server, and unties it.

use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use super::Remote;
use super::replica::Replica;
use super::sync;
use crate::core::knowledge::{Change, Content, Scope, Status};
use crate::core::team::api::{CreateWorkspace, Org, Override, Workspace};
use crate::core::team::{Access, Refusal, Role, names};
use crate::features::git;
use crate::features::home::Home;
use crate::features::project::Project;
use crate::store::{Author, ItemFilter, Link};

const SWEEP: u32 = 500;

/// The repository's remotes, `origin` first.
fn remotes(folder: &Path) -> Vec<String> {
    let listed = git::output(folder, &["config", "--get-regexp", r"^remote\..*\.url$"]).unwrap_or_default();
    let listed = String::from_utf8_lossy(&listed);
    let mut remotes: Vec<(&str, &str)> = listed.lines().filter_map(|line| line.split_once(' ')).collect();
    remotes.sort_by_key(|(key, _)| *key != "remote.origin.url");
    remotes.into_iter().map(|(_, url)| names::remote(url)).collect()
}

/// The server's workspaces that belong to the repository at `folder`.
pub fn offered(remote: &Remote, folder: &Path) -> Result<Vec<Workspace>> {
    let remotes = remotes(folder);
    let mut workspaces = if remotes.is_empty() { Vec::new() } else { remote.list::<Workspace>(&[])? };
    workspaces.retain(|workspace| workspace.remote.as_ref().is_some_and(|own| remotes.contains(own)));
    Ok(workspaces)
}

pub fn full_name(workspace: &Workspace) -> String {
    format!("{}/{}", workspace.org, workspace.name)
}

fn ensure_unshared(project: &Project) -> Result<()> {
    match project.store.link(project.workspace().num)? {
        Some(link) => bail!(
            "this workspace is already {} on {}; `pathrule workspace leave` ends that",
            link.name,
            link.server
        ),
        None => Ok(()),
    }
}

fn link(project: &Project, remote: &Remote, id: String, name: String) -> Result<Link> {
    // What agents did before is not the team's business.
    let link = Link {
        server: remote.server.clone(),
        id,
        name,
        trail: project.store.end_of_trail()?,
        ..Link::default()
    };
    project.store.save_link(project.workspace().num, &link).map(|()| link)
}

/// Deleted items stay here, so an item that supersedes another through one is first pointed past it.
fn queue_all(project: &Project, author: &Author) -> Result<()> {
    let (store, workspace, mut detours) = (&project.store, project.workspace().num, Vec::new());
    store.each_item(
        workspace,
        ItemFilter { kind: None, statuses: &[Status::Active, Status::Superseded] },
        |item| {
            let live = item
                .content()
                .supersedes
                .as_ref()
                .map(|_| store.live_predecessor(item.num))
                .transpose()?
                .flatten();
            detours.extend(
                live.filter(|live| item.content().supersedes.as_ref() != Some(&live.id))
                    .map(|live| (item, live.id)),
            );
            Ok(ControlFlow::Continue(()))
        },
    )?;
    store.write(workspace, &Author { allows_secrets: true, ..author.clone() }, |writer| {
        detours.into_iter().try_for_each(|(item, live)| {
            writer
                .revise(&item, Change::Edited, Content { supersedes: Some(live), ..item.content().clone() })
                .map(drop)
        })
    })?;
    store.queue_all(workspace)
}

/// Makes a workspace on the server, and queues every item that is neither personal nor deleted.
/// `hidden` is hidden from members and viewers before anything is sent.
pub fn share(
    home: &Home,
    project: &Project,
    author: &Author,
    remote: &Remote,
    org: &Org,
    name: Option<String>,
    hidden: &[Scope],
) -> Result<Link> {
    let (store, workspace) = (&project.store, project.workspace());
    let _lock = sync::lock(home, workspace.num)?;
    ensure_unshared(project)?;
    ensure!(hidden.is_empty() || org.role >= Role::Admin, "only an admin can hide a path");
    let (own, chosen) = (remotes(&workspace.root).into_iter().next(), name.is_some());
    let name =
        name.unwrap_or_else(|| workspace.root.file_name().unwrap_or_default().to_string_lossy().into_owned());
    let fix = "join it with `pathrule workspace join --upload`, or choose another with --name";
    if !chosen && let Some(same) = offered(remote, &workspace.root)?.iter().find(|same| same.org_id == org.id)
    {
        bail!("this repository is already shared as {}; {fix}", full_name(same));
    }
    let created = match remote
        .call(&[], &CreateWorkspace { org_id: org.id.clone(), name: name.clone(), remote: own })
    {
        Err(error) if Refusal::is(&error, "conflict") => bail!("{error}; {fix}"),
        created => created?,
    };
    for path in hidden {
        let hide = Override {
            path: path.to_string(),
            email: None,
            role: Some(Role::Member),
            access: Some(Access::Hidden),
        };
        remote
            .call(&[&created.id], &hide)
            .with_context(|| format!("{name} is empty on the server, since {path} could not be hidden"))?;
    }
    store.writing(|| {
        queue_all(project, author)
            .and_then(|()| link(project, remote, created.id, format!("{}/{name}", org.name)))
    })
}

/// The items that are already here become personal, unless `uploads`. Gives the link, and how many did.
pub fn join(
    home: &Home,
    project: &Project,
    author: &Author,
    remote: &Remote,
    theirs: &Workspace,
    uploads: bool,
) -> Result<(Link, usize)> {
    let (store, workspace) = (&project.store, project.workspace().num);
    let _lock = sync::lock(home, workspace)?;
    match store.link(workspace)? {
        // The same workspace, at the server's new address.
        Some(old) if old.id == theirs.id => {
            let link = Link { server: remote.server.clone(), ..old };
            return store.save_link(workspace, &link).map(|()| (link, 0));
        }
        Some(old) if old.is_lost() => store.unlink(workspace)?,
        _ => ensure_unshared(project)?,
    }
    store.writing(|| {
        let mut own = Vec::new();
        if uploads {
            queue_all(project, author)?;
        } else {
            store.each_item(
                workspace,
                ItemFilter { kind: None, statuses: &[Status::Active, Status::Superseded, Status::Deleted] },
                |item| {
                    own.extend((!item.content().personal).then_some(item.num));
                    Ok(ControlFlow::Continue(()))
                },
            )?;
            store.write(workspace, &Author { allows_secrets: true, ..author.clone() }, |writer| {
                own.iter().try_for_each(|num| {
                    let item = store.item(*num)?.context("an item vanished while it was written")?;
                    let change =
                        if item.status() == Status::Deleted { Change::Deleted } else { Change::Edited };
                    writer
                        .revise(&item, change, Content { personal: true, ..item.content().clone() })
                        .map(drop)
                })
            })?;
            store.keep_suggestions_local(workspace)?;
        }
        Ok((link(project, remote, theirs.id.clone(), full_name(theirs))?, own.len()))
    })
}

/// Without `keeps`, the team's items go, and what is unsent is set aside.
pub fn leave(home: &Home, project: &Project, keeps: bool) -> Result<()> {
    let (store, workspace) = (&project.store, project.workspace().num);
    let _lock = sync::lock(home, workspace)?;
    store.replicate(workspace, Timestamp::now(), |writer| {
        if !keeps {
            store.doubt_all(workspace)?;
            while writer.sweep(SWEEP)? {}
            writer.withdraw_unsent()?;
        }
        store.unlink(workspace)
    })
}

/// `delete` is given the workspace's id on the server. This machine's copy is made whole first, and
/// no round can run in between, since one would take the deletion for a loss of access.
pub fn delete(
    home: &Home,
    project: &Project,
    remote: &Remote,
    delete: impl FnOnce(&str) -> Result<()>,
) -> Result<()> {
    let (store, workspace) = (&project.store, project.workspace().num);
    sync::round(home, store, workspace, remote, false)?;
    let _lock = sync::lock(home, workspace)?;
    delete(&store.link(workspace)?.context("the workspace is not shared")?.id)?;
    store.unlink(workspace)
}

/// For CI: the workspace that a token reads, in memory.
pub fn borrow(remote: &Remote, folder: &Path, author: &Author) -> Result<Project> {
    let found = remote.list::<Workspace>(&[]).context("cannot read the rules with PATHRULE_TOKEN")?;
    ensure!(
        found.len() == 1,
        "PATHRULE_TOKEN must be from `pathrule token create`, and its maker must still have access"
    );
    let project = Project::scratch(None, folder, author, Vec::new())?;
    let link = Link { id: found[0].id.clone(), ..Link::default() };
    Replica::new(&project.store, project.workspace().num, remote, link).pull(false)?;
    Ok(project)
}
