//! Reads tensors from a safetensors file, each only when it is asked for.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use safetensors::Dtype;
use safetensors::tensor::Metadata;

const MAX_HEADER_BYTES: u64 = 16 << 20;

pub struct Weights {
    file: Mutex<File>,
    metadata: Metadata,
    /// Where the numbers begin.
    start: u64,
    modified: SystemTime,
}

impl Weights {
    pub fn open(path: &Path) -> Result<Self> {
        let (mut file, mut length) = (File::open(path)?, [0; 8]);
        file.read_exact(&mut length).context("it is cut short")?;
        let length = u64::from_le_bytes(length);
        ensure!(
            length <= MAX_HEADER_BYTES,
            "it is not a safetensors file; a clone made without git-lfs has only a pointer"
        );
        let mut header = Vec::new();
        (&file).take(length).read_to_end(&mut header)?;
        let (metadata, start): (Metadata, _) =
            (serde_json::from_slice(&header).context("its header is damaged")?, 8 + length);
        ensure!(
            file.metadata()?.len() == start + metadata.data_len() as u64,
            "it is cut short, or has grown"
        );
        Ok(Self { modified: file.metadata()?.modified()?, file: Mutex::new(file), metadata, start })
    }

    /// The file is read as it is needed, long after it was checked.
    pub fn ensure_unchanged(&self) -> Result<()> {
        let modified = self.file.lock().unwrap_or_else(PoisonError::into_inner).metadata()?.modified()?;
        ensure!(modified == self.modified, "the files of the model are damaged or have changed");
        Ok(())
    }

    /// These numbers of a tensor that has this shape.
    pub fn read(&self, name: &str, shape: &[usize], numbers: Option<Range<usize>>) -> Result<Vec<f32>> {
        let info = self.metadata.info(name).or_else(|| self.metadata.info(&format!("bert.{name}")));
        let info = info.with_context(|| format!("it has no tensor {name}"))?;
        ensure!(info.shape == shape, "its tensor {name} has the shape {:?}, not {shape:?}", info.shape);
        let (all, size) = (shape.iter().product(), info.dtype.bitsize() / 8);
        let numbers = numbers.unwrap_or(0..all);
        ensure!(numbers.end <= all, "its tokenizer has more tokens than its weights");
        let (mut bytes, mut file) =
            (vec![0; numbers.len() * size], self.file.lock().unwrap_or_else(PoisonError::into_inner));
        file.seek(SeekFrom::Start(self.start + (info.data_offsets.0 + numbers.start * size) as u64))?;
        file.read_exact(&mut bytes)?;
        Ok(match info.dtype {
            Dtype::F32 => bytes.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect(),
            Dtype::F16 => {
                bytes.as_chunks().0.iter().map(|bytes| half::f16::from_le_bytes(*bytes).to_f32()).collect()
            }
            Dtype::BF16 => {
                bytes.as_chunks().0.iter().map(|bytes| half::bf16::from_le_bytes(*bytes).to_f32()).collect()
            }
            other => bail!("its tensor {name} is of the type {other}, and only floats are supported"),
        })
    }
}
