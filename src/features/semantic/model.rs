//! An embedding model in the folder layout of Sentence Transformers.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use tokenizers::{EncodeOptions, Override, Tokenizer};

use super::hub::{self, Wanted};
use super::weights::Weights;
use crate::core::knowledge::Id;
use crate::core::meaning::bert::{Config, Encoder, Pooling};

/// The configuration comes first, so that a model of another kind is refused before its weights are fetched.
pub const FILES: [Wanted; 7] = [
    Wanted { name: "config.json", is_required: true, check: Some(|path| config(path).map(drop)) },
    Wanted { name: "tokenizer.json", is_required: true, check: None },
    Wanted { name: "modules.json", is_required: false, check: Some(|path| ensure_plain(&json(path)?)) },
    Wanted { name: "sentence_bert_config.json", is_required: false, check: None },
    Wanted { name: "config_sentence_transformers.json", is_required: false, check: None },
    Wanted {
        name: "1_Pooling/config.json",
        is_required: false,
        check: Some(|path| pooling(&json(path)?).map(drop)),
    },
    Wanted { name: "model.safetensors", is_required: true, check: None },
];
/// Time grows with the tokens, and the hook has a deadline. Of a longer prompt, the ends count.
const QUERY_TOKENS: usize = 112;
const QUERY_TOKENS_FROM_START: usize = 40;
const WORDS: &str = "embeddings.word_embeddings.weight";
/// Some models put all texts close together. So each one's scale is set by how alike it finds small
/// talk and a team's notes, which for the default model is this.
const CLOSENESS_OF_UNRELATED: f32 = 0.046;
const SMALL_TALK: [&str; 4] =
    ["say something funny", "ok, go on then", "how are you today?", "what should I cook tonight"];
const NOTES: [&str; 4] = [
    "Naming\nKeep names short and plain.",
    "Tests\nRun the tests before you commit.",
    "Errors\nSay what failed and what to try.",
    "Releases\nWe ship once a week.",
];

pub struct Model {
    /// Of all its files.
    pub digest: Id,
    tokenizer: Tokenizer,
    /// The word embeddings are most of the file, and stay in it.
    pub(super) weights: Weights,
    encoder: Encoder,
    pooling: Pooling,
    max_tokens: usize,
    /// What goes before a query, and before a passage.
    prefixes: [String; 2],
    zero: f32,
}

impl Model {
    pub fn load(name: &str, folder: &Path) -> Result<Self> {
        let mut digests = Vec::new();
        for Wanted { name, is_required, .. } in FILES {
            let path = folder.join(name);
            let digest = (is_required || path.exists())
                .then(|| hub::sha256(&path).with_context(|| path.display().to_string()));
            digests.push(digest.transpose()?);
        }
        let optional =
            |name| if folder.join(name).exists() { json(&folder.join(name)) } else { Ok(Value::Null) };
        ensure_plain(&optional("modules.json")?)?;

        let weights = Weights::open(&folder.join("model.safetensors")).context("model.safetensors")?;
        let encoder = Encoder::new(config(&folder.join("config.json"))?, &|name, shape| {
            weights.read(name, shape, None)
        })?;
        let tokenizer = tokenizers::from_file(folder.join("tokenizer.json"))
            .map_err(|error| anyhow!("tokenizer.json: {error}"))?;

        let positions = encoder.config.max_position_embeddings;
        let max_tokens = optional("sentence_bert_config.json")?["max_seq_length"]
            .as_u64()
            .map_or(positions, |most| positions.min(most as usize));
        ensure!(max_tokens > 2, "it reads too few tokens");
        // The E5 models need prefixes, but say so only in their descriptions.
        let (prompts, is_e5) = (
            &optional("config_sentence_transformers.json")?["prompts"],
            name.rsplit('/').next().is_some_and(|own| own.contains("e5-")),
        );
        let prefix = |keys: &[&str], for_e5| {
            keys.iter()
                .find_map(|key| prompts[key].as_str())
                .unwrap_or(if is_e5 { for_e5 } else { "" })
                .to_owned()
        };
        let mut model = Self {
            digest: Id::of(&(digests, is_e5)),
            pooling: pooling(&optional("1_Pooling/config.json")?)?,
            prefixes: [prefix(&["query"], "query: "), prefix(&["document", "passage"], "passage: ")],
            tokenizer,
            weights,
            encoder,
            max_tokens,
            zero: 0.0,
        };
        model.zero =
            (model.likeness_of_unrelated()? - CLOSENESS_OF_UNRELATED) / (1.0 - CLOSENESS_OF_UNRELATED);
        ensure!(model.zero < 0.99, "it gives the same result for any text, so its weights are damaged");
        Ok(model)
    }

    pub fn width(&self) -> usize {
        self.encoder.config.hidden_size
    }

    pub fn query(&self, text: &str) -> Result<Vec<f32>> {
        let mut tokens = self.tokens(&format!("{}{text}", self.prefixes[0]))?;
        let most = QUERY_TOKENS.min(self.max_tokens);
        if tokens.len() > most {
            let from_start = QUERY_TOKENS_FROM_START.min(most / 2);
            tokens.drain(from_start..tokens.len() - (most - from_start));
        }
        self.encode(&tokens)
    }

    pub fn passage(&self, text: &str) -> Result<Vec<f32>> {
        self.encode(&self.passage_tokens(text)?)
    }

    pub fn passage_tokens(&self, text: &str) -> Result<Vec<u32>> {
        let mut tokens = self.tokens(&format!("{}{text}", self.prefixes[1]))?;
        if tokens.len() > self.max_tokens {
            // The last token marks the end.
            tokens.drain(self.max_tokens - 1..tokens.len() - 1);
        }
        Ok(tokens)
    }

    /// A cosine on one scale for all models: 0 for unrelated texts, 1 for the same.
    pub fn closeness(&self, cosine: f32) -> f32 {
        (cosine - self.zero) / (1.0 - self.zero)
    }

    fn tokens(&self, text: &str) -> Result<Vec<u32>> {
        let mut whole = EncodeOptions::default();
        (whole.padding, whole.truncation) = (Override::Off, Override::Off);
        let encoded = self.tokenizer.encode(text, &whole).wait().map_err(|error| anyhow!("{error}"))?;
        Ok(encoded.iter().flat_map(|encoding| encoding.ids()).copied().collect())
    }

    fn encode(&self, tokens: &[u32]) -> Result<Vec<f32>> {
        let Config { hidden_size: width, vocab_size, .. } = self.encoder.config;
        ensure!(!tokens.is_empty(), "its tokenizer gave no token");
        let mut state = Vec::with_capacity(tokens.len() * width);
        for start in tokens.iter().map(|token| *token as usize * width) {
            state.extend(self.weights.read(WORDS, &[vocab_size, width], Some(start..start + width))?);
        }
        self.weights.ensure_unchanged()?;
        Ok(self.encoder.encode(state, self.pooling))
    }

    fn likeness_of_unrelated(&self) -> Result<f32> {
        let (notes, mut sum) =
            (NOTES.iter().map(|note| self.passage(note)).collect::<Result<Vec<_>>>()?, 0.0);
        for text in SMALL_TALK {
            sum +=
                self.query(text)?.iter().cycle().zip(notes.iter().flatten()).map(|(a, b)| a * b).sum::<f32>();
        }
        Ok(sum / (SMALL_TALK.len() * NOTES.len()) as f32)
    }
}

fn config(path: &Path) -> Result<Config> {
    let config = json(path)?;
    ensure!(
        config["model_type"] == "bert",
        "it is of the type {}, and only BERT models are supported",
        config["model_type"]
    );
    ensure!(
        config["hidden_act"] == "gelu",
        "its activation is {}, and only gelu is supported",
        config["hidden_act"]
    );
    serde_json::from_value(config).context("config.json")
}

fn ensure_plain(modules: &Value) -> Result<()> {
    let is_plain = |module: &Value| {
        ["Transformer", "Pooling", "Normalize"]
            .iter()
            .any(|kind| module["type"].as_str().is_some_and(|name| name.ends_with(kind)))
    };
    ensure!(
        modules.as_array().into_iter().flatten().all(is_plain),
        "it has layers after its pooling, which are not supported"
    );
    Ok(())
}

/// Older files have a switch for each mode, and newer ones name it.
fn pooling(config: &Value) -> Result<Pooling> {
    let switches = config.as_object().into_iter().flatten().filter(|(_, is_on)| **is_on == true);
    let modes = switches
        .filter_map(|(key, _)| key.strip_prefix("pooling_mode_"))
        .chain(config["pooling_mode"].as_str());
    match modes.collect::<Vec<_>>()[..] {
        [] | ["mean" | "mean_tokens"] => Ok(Pooling::Mean),
        ["cls" | "cls_token"] => Ok(Pooling::FirstToken),
        ref other => bail!("its pooling is {}, and only mean and cls are supported", other.join(" and ")),
    }
}

fn json(path: &Path) -> Result<Value> {
    let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(path)?)?);
    read().with_context(|| path.display().to_string())
}
