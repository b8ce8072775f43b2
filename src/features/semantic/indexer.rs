//! Keeps the vectors, in the store and in memory, in step with the items.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError, RwLock};

use anyhow::{Context, Result, ensure};

use super::Choice;
use super::model::Model;
use crate::core::knowledge::{Id, ItemNum, Kind, VersionNum, WorkspaceNum};
use crate::core::meaning::index::{Entry, Index, quantise};
use crate::core::meaning::passages;
use crate::core::routing::rank::NEARBY_ITEMS;
use crate::features::daemon::protocol::Readiness;
use crate::platform;
use crate::store::{Embedded, Head, Store};

const HEADS_PER_STEP: u32 = 256;
/// About a second of work, which is the most that stopping the daemon can lose.
const EMBEDDINGS_PER_STEP: usize = 32;
const MAX_THREADS: usize = 8;

pub struct Indexer {
    model: Model,
    /// With the version up to which it is complete.
    index: RwLock<(Index, VersionNum)>,
    embedded: AtomicU64,
}

impl Indexer {
    pub fn new(choice: &Choice) -> Result<Self> {
        let model = Model::load(&choice.name, &choice.folder)
            .with_context(|| format!("cannot use the model {}", choice.name))?;
        ensure!(
            model.digest == choice.digest,
            "the files of the model {} are damaged or have changed",
            choice.name
        );
        Ok(Self {
            index: RwLock::new((Index::new(model.width()), VersionNum(0))),
            model,
            embedded: AtomicU64::new(0),
        })
    }

    pub fn model(&self) -> &Id {
        &self.model.digest
    }

    pub fn through(&self) -> VersionNum {
        self.index.read().unwrap_or_else(PoisonError::into_inner).1
    }

    pub fn readiness(&self) -> Readiness {
        if let Err(error) = self.model.weights.ensure_unchanged() {
            return Readiness::Failed(format!("{error:#}"));
        }
        let (index, through) = &*self.index.read().unwrap_or_else(PoisonError::into_inner);
        let (model, embedded) = (self.model().clone(), self.embedded.load(Ordering::Relaxed));
        Readiness::Ready { model, through: *through, items: index.items(), embedded }
    }

    pub fn nearest(
        &self,
        workspace: WorkspaceNum,
        kind: Option<Kind>,
        text: &str,
    ) -> Result<(Vec<(ItemNum, f32)>, VersionNum)> {
        let query = self.model.query(text)?;
        let (index, through) = &*self.index.read().unwrap_or_else(PoisonError::into_inner);
        let found = index.nearest(&query, workspace, kind, NEARBY_ITEMS).into_iter();
        Ok((found.map(|(item, cosine)| (item, self.model.closeness(cosine))).collect(), *through))
    }

    /// Takes in the next few changes, and says whether there were any.
    pub fn step(&self, store: &Store) -> Result<bool> {
        self.model.weights.ensure_unchanged()?;
        let is_due = |head: &Head| {
            !head.is_deleted && head.embedded.as_ref().is_none_or(|old| old.version != head.version)
        };
        let (mut heads, texts) = store.reading(|| {
            let mut heads = store.heads_after(self.through(), self.model(), HEADS_PER_STEP)?;
            let too_many = heads.iter().enumerate().filter(|(_, head)| is_due(head)).nth(EMBEDDINGS_PER_STEP);
            heads.truncate(too_many.map_or(usize::MAX, |(index, _)| index));
            let texts = heads
                .iter()
                .filter(|head| is_due(head))
                .map(|head| Ok(passages::of(&store.content(head.version)?)));
            let texts = texts.collect::<Result<Vec<_>>>()?;
            Ok((heads, texts))
        })?;
        let Some(last) = heads.last().map(|head| head.version) else { return Ok(false) };

        let mut due: Vec<(&mut Head, Vec<String>)> =
            heads.iter_mut().filter(|head| is_due(head)).zip(texts).collect();
        if !due.is_empty() {
            self.embed(&mut due)?;
            // Vectors that a full disk does not take are made again at the next start.
            let _ = store.writing(|| {
                due.iter().try_for_each(|(head, _)| {
                    head.embedded.iter().try_for_each(|new| store.save_vectors(head.item, self.model(), new))
                })
            });
        }
        let (index, through) = &mut *self.index.write().unwrap_or_else(PoisonError::into_inner);
        for Head { item, workspace, kind, is_deleted, embedded, .. } in heads {
            let embedded = embedded.filter(|_| !is_deleted);
            index.set(
                item,
                embedded.map(|embedded| Entry { workspace, kind, vectors: embedded.vectors.into() }),
            );
        }
        *through = last;
        Ok(true)
    }

    fn embed(&self, due: &mut [(&mut Head, Vec<String>)]) -> Result<()> {
        let threads =
            std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).min(due.len());
        let queue = Mutex::new(due.iter_mut());
        let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || {
            platform::yield_processor();
            while let Some((head, texts)) = next() {
                let digest = Id::of(texts);
                let vectors = match head.embedded.take().filter(|old| old.digest == digest) {
                    Some(old) => old.vectors,
                    None => {
                        self.embedded.fetch_add(1, Ordering::Relaxed);
                        quantise(
                            &texts.iter().map(|text| self.model.passage(text)).collect::<Result<Vec<_>>>()?,
                        )
                    }
                };
                head.embedded = Some(Embedded { version: head.version, digest, vectors });
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            workers
                .into_iter()
                .try_for_each(|worker| worker.join().ok().context("embedding an item failed")?)
        })
    }
}
