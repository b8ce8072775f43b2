//! The one matrix product, on the widest vector instructions that the processor has.
//!
//! A prompt has few tokens, so its time goes to reading the weights. General libraries repack them
//! on every call. Here they are packed once, in 16 bits each, which also lets them stay in the cache.

use pulp::{Arch, Simd, WithSimd};

/// The most outputs that a panel has on any processor.
const MAX_PANEL: usize = 64;

/// Maps rows of `inputs` numbers to rows of `outputs` numbers.
pub struct Matrix {
    arch: Arch,
    inputs: usize,
    outputs: usize,
    /// For each panel of outputs and each input: words that hold two bfloat16 weights, half a panel apart.
    packed: Vec<u32>,
}

/// Rows that lie `stride` numbers apart.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub values: &'a [f32],
    pub stride: usize,
    pub count: usize,
}

impl Matrix {
    /// `weight` is given an output and an input.
    pub fn new(arch: Arch, outputs: usize, inputs: usize, weight: impl Fn(usize, usize) -> f32) -> Self {
        let half = arch.dispatch(PanelWidth) / 2;
        let rounded = |output, input| match output < outputs {
            true => weight(output, input).to_bits().wrapping_add(0x8000) >> 16,
            false => 0,
        };
        let mut packed = Vec::with_capacity(outputs.next_multiple_of(2 * half) * inputs / 2);
        for first in (0..outputs).step_by(2 * half) {
            for input in 0..inputs {
                packed.extend(
                    (first..first + half).map(|low| rounded(low, input) | rounded(low + half, input) << 16),
                );
            }
        }
        Self { arch, inputs, outputs, packed }
    }

    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// Adds each row's product to its row of `sums`, which lie `stride` apart.
    pub fn add_product(&self, rows: Rows, sums: &mut [f32], stride: usize) {
        self.arch.dispatch(Product { matrix: self, rows, sums, stride });
    }
}

/// How many vectors of packed weights a step takes. With its rows, that fills the registers.
const fn vectors<S: Simd>() -> usize {
    if S::REGISTER_COUNT >= 32 { 2 } else { 1 }
}

struct PanelWidth;

impl WithSimd for PanelWidth {
    type Output = usize;

    fn with_simd<S: Simd>(self, _: S) -> usize {
        2 * vectors::<S>() * S::F32_LANES
    }
}

struct Product<'a> {
    matrix: &'a Matrix,
    rows: Rows<'a>,
    sums: &'a mut [f32],
    stride: usize,
}

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if vectors::<S>() == 2 { self.run::<S, 2>(simd, 6) } else { self.run::<S, 1>(simd, 5) }
    }
}

impl Product<'_> {
    #[inline(always)]
    fn run<S: Simd, const VECTORS: usize>(mut self, simd: S, most_rows: usize) {
        let (matrix, width) = (self.matrix, 2 * VECTORS * S::F32_LANES);
        for (index, panel) in matrix.packed.chunks_exact(matrix.inputs * width / 2).enumerate() {
            let (panel, mut row) = (S::as_simd_u32s(panel).0.as_chunks::<VECTORS>().0, 0);
            let columns = index * width..matrix.outputs.min((index + 1) * width);
            // Blocks of even size, since one of a single row would leave the multipliers idle.
            for blocks_left in (1..=self.rows.count.div_ceil(most_rows)).rev() {
                row += match (self.rows.count - row).div_ceil(blocks_left) {
                    1 => self.block::<S, VECTORS, 1>(simd, panel, row, &columns),
                    2 => self.block::<S, VECTORS, 2>(simd, panel, row, &columns),
                    3 => self.block::<S, VECTORS, 3>(simd, panel, row, &columns),
                    4 => self.block::<S, VECTORS, 4>(simd, panel, row, &columns),
                    5 => self.block::<S, VECTORS, 5>(simd, panel, row, &columns),
                    _ => self.block::<S, VECTORS, 6>(simd, panel, row, &columns),
                };
            }
        }
    }

    /// Returns `ROWS`.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "with indexes, the sums stay in registers")]
    fn block<S: Simd, const VECTORS: usize, const ROWS: usize>(
        &mut self,
        simd: S,
        panel: &[[S::u32s; VECTORS]],
        first: usize,
        columns: &std::ops::Range<usize>,
    ) -> usize {
        let mut rows: [&[f32]; ROWS] = [&[]; ROWS];
        for row in 0..ROWS {
            rows[row] = &self.rows.values[(first + row) * self.rows.stride..][..panel.len()];
        }
        let (shift, mask) = (simd.splat_u32s(16), simd.splat_u32s(0xffff_0000));
        let mut sums = [[[simd.splat_f32s(0.0); VECTORS]; 2]; ROWS];
        for input in 0..panel.len() {
            let mut weights = [[simd.splat_f32s(0.0); VECTORS]; 2];
            for vector in 0..VECTORS {
                weights[0][vector] =
                    simd.transmute_f32s_u32s(simd.wrapping_dyn_shl_u32s(panel[input][vector], shift));
                weights[1][vector] = simd.transmute_f32s_u32s(simd.and_u32s(panel[input][vector], mask));
            }
            for row in 0..ROWS {
                let value = simd.splat_f32s(rows[row][input]);
                for half in 0..2 {
                    for vector in 0..VECTORS {
                        sums[row][half][vector] =
                            simd.mul_add_e_f32s(value, weights[half][vector], sums[row][half][vector]);
                    }
                }
            }
        }
        for row in 0..ROWS {
            let mut tile = [0.0; MAX_PANEL];
            S::as_mut_simd_f32s(&mut tile).0[..2 * VECTORS].copy_from_slice(sums[row].as_flattened());
            let targets = &mut self.sums[(first + row) * self.stride..][columns.clone()];
            for (target, value) in targets.iter_mut().zip(tile) {
                *target += value;
            }
        }
        ROWS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instruction_set_gives_the_plain_product_for_every_shape() {
        let mut arches = vec![Arch::Scalar, Arch::new()];
        #[cfg(target_arch = "x86_64")]
        arches.extend(pulp::x86::V3::try_new().map(Arch::V3));
        // Small whole numbers, which every format holds exactly.
        let number = |a: usize, b: usize| ((a * 7 + b * 13) % 11) as f32 - 5.0;
        for (arch, count) in arches.into_iter().flat_map(|arch| (1..14).map(move |count| (arch, count))) {
            let (inputs, outputs) = (count + 2, count * 11);
            let values: Vec<f32> = (0..count * (inputs + 1)).map(|at| number(at, 1)).collect();
            let mut sums = vec![1.0; count * outputs];
            Matrix::new(arch, outputs, inputs, number).add_product(
                Rows { values: &values, stride: inputs + 1, count },
                &mut sums,
                outputs,
            );
            for (at, sum) in sums.iter().enumerate() {
                let products = (0..inputs)
                    .map(|input| values[at / outputs * (inputs + 1) + input] * number(at % outputs, input));
                assert_eq!(*sum, 1.0 + products.sum::<f32>(), "{arch:?}, {count} rows");
            }
        }
    }
}
