//! Turns a password into the key that Postgres compares. The parameters are part of the stored format.

use anyhow::{Result, anyhow, ensure};
use argon2::{Algorithm, Argon2, Params, Version};
use tokio::sync::Semaphore;
use unicode_normalization::UnicodeNormalization;

const CHARACTERS: std::ops::RangeInclusive<usize> = 10..=1024;
const MEMORY_KILOBYTES: u32 = 19 << 10;
const PASSES: u32 = 2;

/// Bounds the memory that a flood of sign-ins can take.
static TURNS: Semaphore = Semaphore::const_new(4);

pub fn ensure_usable(password: &str) -> Result<()> {
    let (least, most) = (CHARACTERS.start(), CHARACTERS.end());
    ensure!(CHARACTERS.contains(&password.chars().count()), "a password has {least} to {most} characters");
    Ok(())
}

pub async fn key(password: &str, salt: Vec<u8>) -> Result<Vec<u8>> {
    // Keyboards differ in how they compose an accent.
    let (password, turn): (String, _) = (password.nfkc().collect(), TURNS.acquire().await?);
    let derive = move || {
        let (_turn, mut key) = (turn, vec![0; 32]);
        Argon2::new(Algorithm::Argon2id, Version::V0x13, Params::new(MEMORY_KILOBYTES, PASSES, 1, None)?)
            .hash_password_into(password.as_bytes(), &salt, &mut key)?;
        Ok::<_, argon2::Error>(key)
    };
    tokio::task::spawn_blocking(derive).await?.map_err(|error| anyhow!("{error}"))
}
