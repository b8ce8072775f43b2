//! The two messages that the server sends, if it has an SMTP server: invitations and password resets.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use lettre::message::Mailbox;
use lettre::message::header::ContentType;
use lettre::{Message, SmtpTransport, Transport};
use tokio::sync::Semaphore;
use url::Url;

use super::{Call, ensure_ok, log, new_secret, valid};
use crate::core::team::account::{Account, WhoAmI};
use crate::core::team::names;
use crate::platform;

const PATIENCE: Duration = Duration::from_secs(10);

static TURNS: Semaphore = Semaphore::const_new(8);

#[derive(Clone)]
pub struct Mailer {
    transport: SmtpTransport,
    from: Mailbox,
}

/// Links that open accounts go this way, so another machine needs TLS unless the address says otherwise.
fn secured(address: &str) -> Result<Url> {
    let mut url = Url::parse(address.trim())?;
    if url.scheme() == "smtp" && url.query().is_none() && !url.host_str().is_some_and(platform::is_loopback) {
        url.set_query(Some("tls=required"));
    }
    Ok(url)
}

impl Mailer {
    pub fn new(address: &str, from: &str) -> Result<Self> {
        let transport = secured(address).and_then(|url| Ok(SmtpTransport::from_url(url.as_str())?));
        let transport = transport.context("the SMTP address must look like smtps://USER:PASSWORD@HOST")?;
        let from = from.trim().parse().context("--mail-from is not an email address")?;
        Ok(Self { transport: transport.timeout(Some(PATIENCE)).build(), from })
    }

    /// Says whether the SMTP server took it.
    async fn send(self, to: String, subject: &'static str, body: String) -> bool {
        let send = async {
            let message =
                Message::builder().from(self.from).to(to.parse()?).subject(subject).message_id(None);
            let (message, turn) =
                (message.header(ContentType::TEXT_PLAIN).body(body)?, TURNS.acquire().await?);
            let sent = tokio::task::spawn_blocking(move || (self.transport.send(&message), turn).0).await?;
            // A refusal's own words often quote the address.
            sent.map_err(|error| {
                error.status().map_or_else(|| anyhow!("{error}"), |code| anyhow!("SMTP status {code}"))
            })
        };
        send.await.inspect_err(|error| log::fault("cannot send mail", error)).is_ok()
    }
}

/// Says whether it was sent. It has no text that the inviter chose but their address, so it is of no use for spam.
pub(super) async fn invitation(call: &Call, email: &str, link: &str) -> bool {
    let Some(mailer) = call.server.mailer.clone() else { return false };
    let Ok(Account { email: inviter, .. }) = call.ask(&[], WhoAmI {}).await else { return false };
    let body = format!(
        "{inviter} has invited you to their team on Pathrule. This link works once, for 7 days:\n\n{link}\n"
    );
    mailer.send(email.to_owned(), "You are invited to Pathrule", body).await
}

/// Answers alike, and as quickly, whether or not the address has an account.
pub async fn request_reset(call: &Call, email: &str) -> Result<()> {
    let mailer = valid(call.server.mailer.clone().context("this server sends no mail"))?;
    let (email, secret, sql) =
        (valid(names::email(email))?, new_secret("")?, "auth.request_reset($1, $2, $3)");
    let outcome: String = call.server.outside()?.value(None, sql, &[&email, &secret, &call.source]).await?;
    if outcome != "not_found" {
        ensure_ok(&outcome)?;
        let body = format!(
            "This link sets a new password for your Pathrule account. It works once, for an hour:\n\n{}/reset/{secret}\n\n\
             If you did not ask for it, do nothing. Your password stays as it is.\n",
            call.server.url
        );
        tokio::spawn(mailer.send(email, "Set a new Pathrule password", body));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_machine_needs_tls() {
        for (address, query) in [
            ("smtp://u:p@mail.example.com", Some("tls=required")),
            ("smtp://mail.example.com?tls=opportunistic", Some("tls=opportunistic")),
            ("smtps://mail.example.com", None),
            ("smtp://127.0.0.1:2525", None),
        ] {
            assert_eq!(secured(address).unwrap().query(), query, "{address}");
        }
    }
}
