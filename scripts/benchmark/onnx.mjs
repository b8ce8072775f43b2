// Times ONNX Runtime on the tokens that come on stdin. `scripts/bench` installs it.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const runtime = createRequire(new URL("../../target/onnx/", import.meta.url))("onnxruntime-node");
const session = await runtime.InferenceSession.create(process.argv[2]);
/** @type {{queries: number[][], passages: number[][]}} */
const { queries, passages } = JSON.parse(readFileSync(0, "utf8"));

/**
 * Runs texts together, padded to the longest.
 * @param {number[][]} texts
 * @returns {Promise<Float32Array>}
 */
async function run(texts) {
  const length = Math.max(...texts.map((tokens) => tokens.length));
  /** @param {(token: number | undefined) => number} value */
  const tensor = (value) => {
    const numbers = texts.flatMap((tokens) => Array.from({ length }, (_, at) => BigInt(value(tokens[at]))));
    return new runtime.Tensor("int64", numbers, [texts.length, length]);
  };
  const attention_mask = tensor((token) => Number(token !== undefined));
  const inputs = {
    input_ids: tensor((token) => token ?? 0),
    attention_mask,
    token_type_ids: tensor(() => 0),
  };
  return (await session.run(inputs)).last_hidden_state.data;
}

const seconds = [];
const vectors = [];
for (const tokens of queries) {
  const started = performance.now();
  const states = await run([tokens]);
  seconds.push((performance.now() - started) / 1000);
  const sums = new Array(states.length / tokens.length).fill(0);
  states.forEach((value, at) => {
    sums[at % sums.length] += value;
  });
  const size = Math.hypot(...sums);
  vectors.push(sums.map((sum) => sum / size));
}

// Sorted by length and in batches, as Sentence Transformers does it.
passages.sort((a, b) => a.length - b.length);
const started = performance.now();
for (let at = 0; at < passages.length; at += 16) await run(passages.slice(at, at + 16));
const indexing = (performance.now() - started) / 1000;
console.log(JSON.stringify({ query: seconds.sort((a, b) => a - b)[seconds.length >> 1], indexing, vectors }));
