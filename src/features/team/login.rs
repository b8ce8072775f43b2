//! Signing in by the device flow of RFC 8628, and signing out.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::credentials::Keeper;
use super::remote::{CLIENT_ID, Remote};
use crate::core::team::account::{Account, SignOut, WhoAmI};
use crate::core::team::{DEVICE_GRANT, DeviceCodes, Refusal};
use crate::features::home::Home;
use crate::platform;

const SLOWER: Duration = Duration::from_secs(5);

/// `show` is given the code and where to enter it. Returns once the user has approved.
pub fn login(home: &Home, server: &str, show: impl FnOnce(&DeviceCodes) -> Result<()>) -> Result<Account> {
    let remote = Remote::new(home, server);
    let codes: DeviceCodes = remote
        .post_form("/oauth/device_authorization", &[CLIENT_ID, ("device_name", &platform::machine_name())])?;
    show(&codes)?;
    let (started, mut interval) = (Instant::now(), Duration::from_secs(codes.interval.clamp(1, 60)));
    let tokens = loop {
        std::thread::sleep(interval);
        ensure!(
            started.elapsed().as_secs() < codes.expires_in,
            "the code has expired; run `pathrule login` again"
        );
        match remote.post_form(
            "/oauth/token",
            &[CLIENT_ID, ("grant_type", DEVICE_GRANT), ("device_code", &codes.device_code)],
        ) {
            Err(error) if Refusal::is(&error, "authorization_pending") => {}
            Err(error)
                if Refusal::is(&error, "slow_down")
                    || Refusal::is(&error, "unavailable")
                    || !error.is::<Refusal>() =>
            {
                interval += SLOWER
            }
            tokens => break tokens?,
        }
    };
    // The sign-in that this replaces would otherwise stay good.
    let _ = remote.call(&[], &SignOut {});
    Keeper::new(home, server).lock()?.save(&remote.credentials(tokens))?;
    remote.call(&[], &WhoAmI {})
}

/// The tokens leave this machine in any case. The inner error says that the server was not told.
pub fn logout(home: &Home, server: &str) -> Result<Result<()>> {
    let told = Remote::new(home, server).call(&[], &SignOut {}).map(drop);
    Keeper::new(home, server).lock()?.forget()?;
    Ok(told.or_else(|error| if Refusal::is(&error, "unauthenticated") { Ok(()) } else { Err(error) }))
}
