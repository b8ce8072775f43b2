//! A real BERT with made-up weights, small enough to load at once. It knows a few groups of synonyms.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::Machine;

const GROUPS: [&str; 4] = ["money cash currency", "picture photo image", "the a when", "river meadow spring"];
const WIDTH: usize = 24;

/// Each file by its name.
pub fn files() -> BTreeMap<&'static str, Vec<u8>> {
    let mut words = vec![("[UNK]", None), ("[CLS]", None), ("[SEP]", None)];
    words.extend(
        GROUPS
            .iter()
            .enumerate()
            .flat_map(|(group, words)| words.split(' ').map(move |word| (word, Some(group)))),
    );
    let config = json!({
        "model_type": "bert", "hidden_act": "gelu", "hidden_size": WIDTH, "intermediate_size": 8, "num_attention_heads": 2,
        "num_hidden_layers": 0, "vocab_size": words.len(), "max_position_embeddings": 64, "type_vocab_size": 1, "layer_norm_eps": 1e-12,
    });
    let vocabulary: Map<String, Value> =
        words.iter().enumerate().map(|(id, (word, _))| ((*word).to_owned(), id.into())).collect();
    let tokenizer = json!({
        "version": "1.0",
        "normalizer": { "type": "Lowercase" },
        "pre_tokenizer": { "type": "BertPreTokenizer" },
        "post_processor": { "type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2] },
        "model": { "type": "WordLevel", "vocab": vocabulary, "unk_token": "[UNK]" },
    });
    let direction = |group: Option<usize>| {
        (0..WIDTH).map(move |at| if group == Some(at / 2) { [1.0, -1.0][at % 2] } else { 0.0f32 })
    };
    let tensors = [
        (
            "word_embeddings.weight",
            vec![words.len(), WIDTH],
            words.iter().flat_map(|(_, group)| direction(*group)).collect(),
        ),
        ("position_embeddings.weight", vec![64, WIDTH], vec![0.0; 64 * WIDTH]),
        ("token_type_embeddings.weight", vec![1, WIDTH], vec![0.0; WIDTH]),
        ("LayerNorm.weight", vec![WIDTH], vec![1.0; WIDTH]),
        ("LayerNorm.bias", vec![WIDTH], vec![0.0; WIDTH]),
    ];
    let (mut header, mut numbers) = (Map::new(), Vec::new());
    for (name, shape, values) in tensors {
        let offsets = [numbers.len(), numbers.len() + 4 * values.len()];
        header.insert(
            format!("embeddings.{name}"),
            json!({ "dtype": "F32", "shape": shape, "data_offsets": offsets }),
        );
        numbers.extend(values.iter().flat_map(|value| value.to_le_bytes()));
    }
    let header = Value::from(header).to_string();
    let weights = [&(header.len() as u64).to_le_bytes(), header.as_bytes(), &numbers].concat();
    [
        ("config.json", config.to_string().into()),
        ("tokenizer.json", tokenizer.to_string().into()),
        ("model.safetensors", weights),
    ]
    .into()
}

impl Machine {
    pub fn enable_tiny_model(&self) {
        files().iter().for_each(|(name, bytes)| drop(self.write(format!("../model/{name}"), bytes)));
        self.ok(&["semantic", "enable", "--model", "../model"]);
    }
}
