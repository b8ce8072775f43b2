//! Organisations, members, workspaces and who may reach what.

use anyhow::Result;
use uuid::Uuid;

use super::{Call, Handle, Query, mail, new_secret, valid};
use crate::core::knowledge::{Scope, WorkspacePath};
use crate::core::team::api::*;
use crate::core::team::{Access, Done, Refusal, Role, names};

impl Query for Org {
    const SQL: &str = "SELECT id, name, role FROM team.orgs JOIN team.members ON org_id = id \
                       WHERE user_id = (SELECT auth.uid()) ORDER BY name, id";
}

impl Query for Member {
    const SQL: &str = "SELECT email, role, NULL AS invited_until FROM team.members JOIN team.users ON id = user_id WHERE org_id = $1 \
                       UNION ALL SELECT email, role, expires_at FROM team.invitations WHERE org_id = $1 AND expires_at > now() \
                       ORDER BY role DESC, email";
}

impl Query for Workspace {
    const SQL: &str = "SELECT w.id, w.name, org_id, coalesce(o.name, '') AS org, remote, review, \
                         CASE WHEN w.id <> ALL ((SELECT auth.partly_hidden())::uuid[]) THEN items END AS items \
                       FROM team.workspaces w LEFT JOIN team.orgs o ON o.id = org_id ORDER BY org, w.name, w.id";
}

impl Query for Override {
    const SQL: &str = "SELECT path, coalesce(email, invitee) AS email, role, access FROM team.overrides LEFT JOIN team.users ON id = user_id \
                       WHERE workspace_id = $1 ORDER BY path, role, email";
}

impl Query for CiToken {
    const SQL: &str = "SELECT * FROM auth.ci_tokens($1) ORDER BY name, id";
}

impl Handle for CreateOrg {
    async fn handle(self, call: &Call) -> Result<Created> {
        Ok(Created { id: call.value("team.create_org($1)", &[&valid(names::name(&self.name))?]).await? })
    }
}

impl Handle for RenameOrg {
    async fn handle(self, call: &Call) -> Result<Done> {
        call.perform("team.rename_org($1, $2)", &[&call.id(0), &valid(names::name(&self.name))?]).await
    }
}

impl Handle for DeleteOrg {
    async fn handle(self, call: &Call) -> Result<Done> {
        call.perform("team.delete_org($1, $2)", &[&call.id(0), &call.grant]).await
    }
}

impl Handle for Transfer {
    async fn handle(self, call: &Call) -> Result<Done> {
        call.perform(
            "team.transfer_org($1, $2, $3)",
            &[&call.id(0), &valid(names::email(&self.email))?, &call.grant],
        )
        .await
    }
}

impl Handle for Invite {
    async fn handle(self, call: &Call) -> Result<Invitation> {
        let (email, secret) = (valid(names::email(&self.email))?, new_secret("")?);
        let sql = "team.invite($1, $2, $3::text::team.role, $4, $5)";
        let expires_at =
            call.value(sql, &[&call.id(0), &email, &self.role.as_str(), &secret, &call.grant]).await?;
        let link = format!("{}/join/{secret}", call.server.url);
        Ok(Invitation { is_mailed: mail::invitation(call, &email, &link).await, link, expires_at })
    }
}

impl Handle for SetRole {
    async fn handle(self, call: &Call) -> Result<Done> {
        let (email, sql) =
            (valid(names::email(&call.ids[1]))?, "team.set_role($1, $2, $3::text::team.role, $4)");
        call.perform(sql, &[&call.id(0), &email, &self.role.as_str(), &call.grant]).await
    }
}

impl Handle for RemoveMember {
    async fn handle(self, call: &Call) -> Result<Done> {
        call.perform("team.remove_member($1, $2)", &[&call.id(0), &valid(names::email(&call.ids[1]))?]).await
    }
}

impl Handle for CreateWorkspace {
    async fn handle(self, call: &Call) -> Result<Created> {
        let (org, name) = (self.org_id.parse::<Uuid>().unwrap_or_default(), valid(names::name(&self.name))?);
        let remote = self.remote.map(|remote| names::label(&names::remote(&remote), 500));
        Ok(Created { id: call.value("team.create_workspace($1, $2, $3)", &[&org, &name, &remote]).await? })
    }
}

impl Handle for SetReview {
    async fn handle(self, call: &Call) -> Result<Done> {
        call.perform("team.set_review($1, $2)", &[&call.id(0), &self.review.as_str()]).await
    }
}

impl Handle for DeleteWorkspace {
    async fn handle(self, call: &Call) -> Result<Done> {
        call.perform("team.delete_workspace($1, $2)", &[&call.id(0), &call.grant]).await
    }
}

fn override_path(typed: &str) -> Result<String> {
    match &valid(Scope::parse(typed, &WorkspacePath::root()))?.patterns()[..] {
        [path] if !path.contains(['*', '?']) => Ok(path.clone()),
        _ => Err(Refusal::of("invalid", "an override is for one folder or file, not a glob")),
    }
}

/// An override with a slip in its path would look like protection.
pub async fn covers_any_item(call: &Call, workspace: &str, path: &str) -> Result<bool> {
    let sql = "EXISTS (SELECT FROM team.overrides o JOIN team.items i USING (workspace_id) \
               WHERE workspace_id = $1::text::uuid AND path = $2 AND i.places && o.places AND deleted_at IS NULL)";
    call.value(sql, &[&workspace, &override_path(path)?]).await
}

impl Handle for Override {
    async fn handle(self, call: &Call) -> Result<Done> {
        let path = override_path(&self.path)?;
        if self.email.is_some() == self.role.is_some() {
            return Err(Refusal::of("invalid", "name either one member or one role"));
        }
        let email = valid(self.email.as_deref().map(names::email).transpose())?;
        let (role, access) = (self.role.map(Role::as_str), self.access.map(Access::as_str));
        call.perform(
            "team.set_override($1, $2, $3, $4::text::team.role, $5)",
            &[&call.id(0), &path, &email, &role, &access],
        )
        .await
    }
}

impl Handle for CreateCiToken {
    async fn handle(self, call: &Call) -> Result<NewCiToken> {
        let (name, token) = (valid(names::name(&self.name))?, new_secret("prc_")?);
        let id = call
            .value(
                "auth.create_ci_token($1, $2, $3, $4)",
                &[&call.id(0), &name, &i32::from(self.days), &token],
            )
            .await?;
        Ok(NewCiToken { id, token })
    }
}

impl Handle for RevokeCiToken {
    async fn handle(self, call: &Call) -> Result<Done> {
        call.perform("auth.revoke_ci_token($1, $2)", &[&call.id(0), &call.id(1)]).await
    }
}
