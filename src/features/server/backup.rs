//! Backups in the age format, so that the `age` program can open one too.

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::Path;

use age::secrecy::SecretString;
use anyhow::{Context, Result, ensure};
use postgres::Client;

use crate::features::disk::text_reader;
use crate::store::postgres::dump;

#[expect(deprecated, reason = "most keys in use are not post-quantum")]
pub fn to_recipients(recipients: &[String]) -> Result<age::Encryptor> {
    let parse = |text: &str| -> Option<Box<dyn age::Recipient>> {
        match text.parse::<age::pq::Recipient>() {
            Ok(recipient) => Some(Box::new(recipient)),
            Err(_) => Some(Box::new(text.parse::<age::x25519::Recipient>().ok()?)),
        }
    };
    let recipients: Option<Vec<_>> = recipients.iter().map(|text| parse(text.trim())).collect();
    let recipients = recipients.context("a recipient is a public key that starts with age1")?;
    Ok(age::Encryptor::with_recipients(recipients.iter().map(|recipient| &**recipient))?)
}

pub fn to_passphrase(passphrase: String) -> Result<age::Encryptor> {
    ensure!(!passphrase.is_empty(), "the passphrase is empty");
    Ok(age::Encryptor::with_user_passphrase(SecretString::from(passphrase)))
}

/// The file appears only when it is whole.
pub fn write(client: &mut Client, path: &Path, encryptor: age::Encryptor) -> Result<()> {
    ensure!(path != Path::new("-"), "name a file for the backup");
    let is_backup = |file| age::Decryptor::new_buffered(BufReader::new(file)).is_ok();
    ensure!(
        File::open(path).map_or(true, is_backup),
        "{} exists and is not a backup; it was not changed",
        path.display()
    );
    let path = std::path::absolute(path)?;
    let file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))
        .with_context(|| format!("cannot write {}", path.display()))?;
    let mut out = encryptor.wrap_output(BufWriter::new(file.as_file()))?;
    dump::write(client, &mut out)?;
    out.finish()?.into_inner().map_err(|error| error.into_error())?.sync_all()?;
    file.persist(&path)?;
    Ok(())
}

/// `passphrase` is called only for a backup that needs one.
pub fn open(
    path: &Path,
    identity: Option<&Path>,
    passphrase: impl FnOnce() -> Result<String>,
) -> Result<impl std::io::BufRead + 'static> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let decryptor =
        age::Decryptor::new_buffered(BufReader::new(file)).context("it is not a backup in the age format")?;
    let reader = if decryptor.is_scrypt() {
        let mut identity = age::scrypt::Identity::new(SecretString::from(passphrase()?));
        // The default depends on this machine's speed, and the backup may be from a faster one.
        identity.set_max_work_factor(22);
        decryptor.decrypt(std::iter::once(&identity as _))
    } else {
        let identity = identity.context("the backup is encrypted to a key; name its file with --identity")?;
        let keys = File::open(identity).map(text_reader).and_then(std::io::read_to_string);
        let keys = keys.with_context(|| format!("cannot read {}", identity.display()))?;
        // A pasted key often has spaces around it.
        let keys = keys.split(['\r', '\n']).map(str::trim).collect::<Vec<_>>().join("\n");
        let identities = age::IdentityFile::from_buffer(keys.as_bytes())?.into_identities()?;
        ensure!(!identities.is_empty(), "{} has no key", identity.display());
        decryptor.decrypt(identities.iter().map(|identity| &**identity as _))
    };
    Ok(BufReader::new(reader.context("the key or passphrase does not open this backup")?))
}
