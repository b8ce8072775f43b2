//! Downloads a model from Hugging Face into a cache with that site's own layout, so that other
//! programs share it. A download resumes where it stopped, and is checked against its hash.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ring::digest::{self, SHA1_FOR_LEGACY_USE_ONLY, SHA256};
use ureq::RequestBuilder;
use ureq::typestate::WithoutBody;

use super::{Progress, Step};
use crate::features::home::{Home, folder_variable};
use crate::features::network;
use crate::platform;

/// In a row, without getting further.
const MAX_FAILURES: u32 = 3;

#[derive(Clone, Copy)]
pub struct Wanted {
    pub name: &'static str,
    pub is_required: bool,
    /// Run before the next file is fetched.
    pub check: Option<fn(&Path) -> Result<()>>,
}

pub struct Hub {
    pub endpoint: String,
    pub cache: PathBuf,
    client: ureq::Agent,
}

/// What the hub says of a file.
struct Listed {
    commit: String,
    /// SHA-256 for a large file, and git's own hash for a small one.
    hash: String,
}

impl Hub {
    pub fn new(home: &Home) -> Self {
        let endpoint = std::env::var("HF_ENDPOINT").ok().filter(|address| !address.is_empty());
        let shared =
            folder_variable("HF_HUB_CACHE").or_else(|| Some(folder_variable("HF_HOME")?.join("hub")));
        Self {
            endpoint: endpoint
                .as_deref()
                .unwrap_or("https://huggingface.co")
                .trim_end_matches('/')
                .to_owned(),
            cache: shared
                .and_then(|cache| std::path::absolute(cache).ok())
                .unwrap_or_else(|| home.path().join("models")),
            client: network::client(),
        }
    }

    /// The folder with the files. A complete and sound copy in the cache needs no network.
    pub fn fetch(&self, model: &str, files: &[Wanted], progress: Progress) -> Result<PathBuf> {
        let is_name = |name: &str| {
            !name.is_empty()
                && !name.starts_with('.')
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        ensure!(
            model.split('/').count() <= 2 && model.split('/').all(is_name),
            "{model} is neither a folder nor a name such as OWNER/MODEL"
        );
        let top = self.cache.join(format!("models--{}", model.replace('/', "--")));
        if let Some(folder) = cached(&top, files) {
            return Ok(folder);
        }
        ensure!(
            std::env::var("HF_HUB_OFFLINE").as_deref() != Ok("1"),
            "{model} is not in {}, and HF_HUB_OFFLINE is set",
            self.cache.display()
        );
        let download = || {
            let mut commit = None;
            for file in files {
                self.fetch_file(model, &top, &mut commit, file, progress).context(file.name)?;
            }
            let commit: String = commit.context("it has no files")?;
            write_in_folder(&top.join("refs/main"), &commit)?;
            anyhow::Ok(top.join("snapshots").join(commit))
        };
        download().with_context(|| format!("cannot get {model} from {}", self.endpoint))
    }

    /// The first file settles the commit, so that all are of one revision.
    fn fetch_file(
        &self,
        model: &str,
        top: &Path,
        commit: &mut Option<String>,
        file: &Wanted,
        progress: Progress,
    ) -> Result<()> {
        let address = format!(
            "{}/{model}/resolve/{}/{}",
            self.endpoint,
            commit.as_deref().unwrap_or("main"),
            file.name
        );
        let Some(Listed { commit: current, hash }) = self.look_up(&address)? else {
            ensure!(
                !file.is_required,
                "there is no such model or file, or it is private; check the name, or set HF_TOKEN"
            );
            return write_in_folder(
                &top.join(".no_exist").join(commit.as_deref().unwrap_or_default()).join(file.name),
                "",
            );
        };
        let (blob, link) = (
            top.join("blobs").join(&hash),
            top.join("snapshots").join(commit.get_or_insert(current)).join(file.name),
        );
        fs::create_dir_all(top.join("blobs"))?;
        // Another command may be fetching the same file.
        let lock = File::open(top.join("blobs"))?;
        lock.lock()?;
        if !has_hash(&blob, &hash) {
            self.download(&address, &blob, &hash, &|done, all| {
                progress(Step::Download(file.name), done, all)
            })?;
        }
        if link.canonicalize().ok() != Some(blob.canonicalize()?) {
            link.parent().map_or(Ok(()), fs::create_dir_all)?;
            let _ = fs::remove_file(&link);
            platform::symlink(
                Path::new(&format!("{}blobs/{hash}", "../".repeat(2 + file.name.matches('/').count()))),
                &link,
            )?;
        }
        file.check.map_or(Ok(()), |check| check(&link))
    }

    fn look_up(&self, address: &str) -> Result<Option<Listed>> {
        let mut address = address.to_owned();
        // A renamed model redirects within the hub. A redirect that has the hash leads to the bytes.
        for _ in 0..4 {
            let response =
                self.signed(self.client.head(&address)).config().max_redirects(0).build().call()?;
            let header = |name: &str| response.headers().get(name).and_then(|value| value.to_str().ok());
            let hash = |name| {
                let value = header(name)?.trim_start_matches("W/").trim_matches('"');
                ([40, 64].contains(&value.len()) && value.bytes().all(|byte| byte.is_ascii_hexdigit()))
                    .then(|| value.to_lowercase())
            };
            let commit = hash("x-repo-commit").unwrap_or_else(|| "main".to_owned());
            match (
                response.status().as_u16(),
                hash("x-linked-etag").or_else(|| hash("etag")),
                header("location"),
            ) {
                (401 | 403 | 404, ..) => return Ok(None),
                (200..=399, Some(hash), _) => return Ok(Some(Listed { commit, hash })),
                (300..=399, None, Some(path)) if path.starts_with('/') => {
                    address = format!("{}{path}", self.endpoint)
                }
                (200..=399, None, _) => bail!(
                    "the server gives no hash to check it by; download the model yourself, and name its folder"
                ),
                _ => bail!("the server answered {}", response.status()),
            }
        }
        bail!("the server redirects too often")
    }

    fn download(&self, address: &str, blob: &Path, hash: &str, progress: &dyn Fn(u64, u64)) -> Result<()> {
        let partial = blob.with_extension("incomplete");
        let (mut file, mut failures) = (OpenOptions::new().create(true).append(true).open(&partial)?, 0);
        let mut furthest = file.metadata()?.len();
        loop {
            let error = match self.append_rest(address, &mut file, progress) {
                Ok(()) if has_hash(&partial, hash) => return Ok(fs::rename(&partial, blob)?),
                Ok(()) => file
                    .set_len(0)
                    .map(|()| anyhow::anyhow!("what the server sent does not match its hash"))?,
                Err(error) => {
                    error.context("the download broke off, and will resume when you run this again")
                }
            };
            let length = file.metadata()?.len();
            (failures, furthest) = (if length > furthest { 0 } else { failures + 1 }, furthest.max(length));
            ensure!(failures < MAX_FAILURES, error);
        }
    }

    fn append_rest(&self, address: &str, file: &mut File, progress: &dyn Fn(u64, u64)) -> Result<()> {
        let (mut done, request) = (file.metadata()?.len(), self.signed(self.client.get(address)));
        let response =
            if done > 0 { request.header("range", format!("bytes={done}-")) } else { request }.call()?;
        match response.status().as_u16() {
            200 => file.set_len(0).map(|()| done = 0)?,
            206 => {}
            416 => return Ok(()),
            _ => bail!("the server answered {}", response.status()),
        }
        let all = done + response.body().content_length().unwrap_or_default();
        each_chunk(response.into_body().into_reader(), |chunk| {
            done += chunk.len() as u64;
            progress(done, all);
            file.write_all(chunk)
        })?;
        Ok(())
    }

    /// The client does not pass this on to where a redirect leads.
    fn signed(&self, request: RequestBuilder<WithoutBody>) -> RequestBuilder<WithoutBody> {
        match std::env::var("HF_TOKEN").ok().filter(|token| !token.is_empty()) {
            Some(token) => request.header("authorization", format!("Bearer {token}")),
            None => request,
        }
    }
}

fn cached(top: &Path, files: &[Wanted]) -> Option<PathBuf> {
    let commit = fs::read_to_string(top.join("refs/main")).ok()?;
    let folder = top.join("snapshots").join(commit.trim());
    let is_sound = |file: &Wanted| match fs::read_link(folder.join(file.name)) {
        Ok(blob) => {
            has_hash(&folder.join(file.name), &blob.file_name().unwrap_or_default().to_string_lossy())
        }
        Err(_) => !file.is_required && top.join(".no_exist").join(commit.trim()).join(file.name).exists(),
    };
    files.iter().all(is_sound).then_some(folder)
}

fn write_in_folder(path: &Path, text: &str) -> Result<()> {
    Ok(path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text))?)
}

fn has_hash(path: &Path, hash: &str) -> bool {
    let git_hash = || {
        let mut context = digest::Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
        context.update(format!("blob {}\0", path.metadata()?.len()).as_bytes());
        finish_hash(context, path)
    };
    if hash.len() == 40 { git_hash() } else { sha256(path) }.is_ok_and(|own| own == hash)
}

pub fn sha256(path: &Path) -> io::Result<String> {
    finish_hash(digest::Context::new(&SHA256), path)
}

fn finish_hash(mut context: digest::Context, path: &Path) -> io::Result<String> {
    each_chunk(File::open(path)?, |chunk| {
        context.update(chunk);
        Ok(())
    })?;
    Ok(hex::encode(context.finish()))
}

fn each_chunk(mut reader: impl Read, mut take: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let mut buffer = vec![0; 256 << 10];
    loop {
        match reader.read(&mut buffer)? {
            0 => return Ok(()),
            size => take(&buffer[..size])?,
        }
    }
}
