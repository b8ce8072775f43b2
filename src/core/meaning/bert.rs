//! A BERT encoder, which is what most small sentence-embedding models are.

use anyhow::{Result, ensure};
use pulp::Arch;
use serde::Deserialize;

use super::matrix::{Matrix, Rows};
use super::pointwise;

/// From a model's `config.json`.
#[derive(Deserialize)]
pub struct Config {
    pub hidden_size: usize,
    pub vocab_size: usize,
    pub max_position_embeddings: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    type_vocab_size: usize,
    layer_norm_eps: f32,
    position_embedding_type: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pooling {
    Mean,
    FirstToken,
}

/// Gives the tensor with this name, which must have this shape.
pub type Tensors<'a> = &'a dyn Fn(&str, &[usize]) -> Result<Vec<f32>>;

pub struct Encoder {
    pub config: Config,
    arch: Arch,
    /// With the first token type added, which every token has.
    positions: Vec<f32>,
    first_norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    /// Queries, keys and values at once.
    attention: Linear,
    attention_out: Linear,
    attention_norm: Norm,
    widen: Linear,
    narrow: Linear,
    last_norm: Norm,
}

struct Linear(Matrix, Vec<f32>);
struct Norm(Vec<f32>, Vec<f32>);

impl Encoder {
    pub fn new(config: Config, tensor: Tensors) -> Result<Self> {
        let Config { hidden_size: width, intermediate_size: wide, num_attention_heads: heads, .. } = config;
        ensure!(
            config.position_embedding_type.as_deref().is_none_or(|kind| kind == "absolute"),
            "only absolute positions are supported"
        );
        ensure!(
            width > 0 && wide > 0 && heads > 0 && width % heads == 0 && config.type_vocab_size > 0,
            "its sizes do not fit together"
        );
        let arch = Arch::new();
        let norm = |name: &str| {
            anyhow::Ok(Norm(
                tensor(&format!("{name}.LayerNorm.weight"), &[width])?,
                tensor(&format!("{name}.LayerNorm.bias"), &[width])?,
            ))
        };
        let linear = |names: &[String], outputs: usize, inputs: usize| {
            let (mut weights, mut biases) = (Vec::new(), Vec::new());
            for name in names {
                weights.extend(tensor(&format!("{name}.weight"), &[outputs, inputs])?);
                biases.extend(tensor(&format!("{name}.bias"), &[outputs])?);
            }
            anyhow::Ok(Linear(
                Matrix::new(arch, biases.len(), inputs, |output, input| weights[output * inputs + input]),
                biases,
            ))
        };
        let layer = |number| {
            let name = |part: &str| format!("encoder.layer.{number}.{part}");
            Ok(Layer {
                attention: linear(
                    &["query", "key", "value"].map(|part| name(&format!("attention.self.{part}"))),
                    width,
                    width,
                )?,
                attention_out: linear(&[name("attention.output.dense")], width, width)?,
                attention_norm: norm(&name("attention.output"))?,
                widen: linear(&[name("intermediate.dense")], wide, width)?,
                narrow: linear(&[name("output.dense")], width, wide)?,
                last_norm: norm(&name("output"))?,
            })
        };
        let mut positions =
            tensor("embeddings.position_embeddings.weight", &[config.max_position_embeddings, width])?;
        let types = tensor("embeddings.token_type_embeddings.weight", &[config.type_vocab_size, width])?;
        positions.chunks_mut(width).for_each(|position| add(position, &types));
        let layers = (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?;
        Ok(Self { first_norm: norm("embeddings")?, config, arch, positions, layers })
    }

    /// `state` starts as each token's word embedding. The result has length 1.
    pub fn encode(&self, mut state: Vec<f32>, pooling: Pooling) -> Vec<f32> {
        let width = self.config.hidden_size;
        add(&mut state, &self.positions);
        self.normalise(&mut state, &self.first_norm);
        // Kept across layers, since fresh memory costs page faults.
        let (mut wide, mut context) = (Vec::new(), Vec::new());
        for layer in &self.layers {
            layer.attention.set(&state, width, &mut wide);
            self.attend(&wide, &mut context);
            layer.attention_out.add(&context, width, &mut state);
            self.normalise(&mut state, &layer.attention_norm);
            layer.widen.set(&state, width, &mut wide);
            self.arch.dispatch(
                #[inline(always)]
                || pointwise::gelu(&mut wide),
            );
            layer.narrow.add(&wide, self.config.intermediate_size, &mut state);
            self.normalise(&mut state, &layer.last_norm);
        }
        let mut pooled = vec![0.0; width];
        let tokens = if pooling == Pooling::Mean { usize::MAX } else { 1 };
        state.chunks(width).take(tokens).for_each(|token| add(&mut pooled, token));
        pointwise::to_unit_length(&mut pooled);
        pooled
    }

    /// `all` has each token's queries, keys and values.
    fn attend(&self, all: &[f32], context: &mut Vec<f32>) {
        let width = self.config.hidden_size;
        let (size, stride, count) =
            (width / self.config.num_attention_heads, 3 * width, all.len() / (3 * width));
        let (mut shares, scale) = (vec![0.0; count * count], 1.0 / (size as f32).sqrt());
        context.clear();
        context.resize(count * width, 0.0);
        for head in (0..width).step_by(size) {
            let keys =
                Matrix::new(self.arch, count, size, |token, at| all[token * stride + width + head + at]);
            let values =
                Matrix::new(self.arch, size, count, |at, token| all[token * stride + 2 * width + head + at]);
            shares.fill(0.0);
            keys.add_product(Rows { values: &all[head..], stride, count }, &mut shares, count);
            self.arch.dispatch(
                #[inline(always)]
                || {
                    for row in shares.chunks_mut(count) {
                        pointwise::softmax(row, scale);
                    }
                },
            );
            values.add_product(Rows { values: &shares, stride: count, count }, &mut context[head..], width);
        }
    }

    fn normalise(&self, state: &mut [f32], Norm(weights, biases): &Norm) {
        self.arch.dispatch(
            #[inline(always)]
            || {
                for token in state.chunks_mut(weights.len()) {
                    pointwise::layer_norm(token, weights, biases, self.config.layer_norm_eps);
                }
            },
        );
    }
}

impl Linear {
    fn set(&self, values: &[f32], stride: usize, results: &mut Vec<f32>) {
        results.clear();
        results.resize(values.len() / stride * self.0.outputs(), 0.0);
        self.add(values, stride, results);
    }

    fn add(&self, values: &[f32], stride: usize, sums: &mut [f32]) {
        sums.chunks_mut(self.1.len()).for_each(|row| add(row, &self.1));
        self.0.add_product(Rows { values, stride, count: values.len() / stride }, sums, self.1.len());
    }
}

fn add(sums: &mut [f32], values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
}
