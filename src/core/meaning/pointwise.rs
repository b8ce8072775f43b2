//! The model's steps between products. They are plain loops without calls or branches, which the
//! compiler turns into whichever vector instructions `Arch::dispatch` has chosen.

const LANES: usize = 16;

/// Adding in lanes leaves the compiler free to use vectors.
#[inline(always)]
fn reduce(values: &[f32], start: f32, map: impl Fn(f32) -> f32, join: impl Fn(f32, f32) -> f32) -> f32 {
    let ((chunks, rest), mut lanes) = (values.as_chunks::<LANES>(), [start; LANES]);
    for chunk in chunks {
        for (lane, value) in lanes.iter_mut().zip(chunk) {
            *lane = join(*lane, map(*value));
        }
    }
    let mut result = start;
    for value in lanes {
        result = join(result, value);
    }
    for value in rest {
        result = join(result, map(*value));
    }
    result
}

#[inline(always)]
fn sum(values: &[f32], map: impl Fn(f32) -> f32) -> f32 {
    reduce(values, 0.0, map, |a, b| a + b)
}

/// For `x` up to 0, within 3 parts in a million: a power of two times a short series.
#[inline(always)]
fn exp(x: f32) -> f32 {
    // Adding this leaves a whole number in the lowest bits.
    const ROUND: f32 = 12_582_912.0;
    let x = if x < -80.0 { -80.0 } else { x };
    let shifted = x * std::f32::consts::LOG2_E + ROUND;
    let rest = x - (shifted - ROUND) * std::f32::consts::LN_2;
    let series =
        1.0 + rest * (1.0 + rest * (0.5 + rest * (1.0 / 6.0 + rest * (1.0 / 24.0 + rest * (1.0 / 120.0)))));
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// With the error function of Abramowitz and Stegun, 7.1.26.
#[inline(always)]
pub fn gelu(values: &mut [f32]) {
    for value in values {
        let size = value.abs();
        let t = 1.0 / (1.0 + 0.327_591_1 * std::f32::consts::FRAC_1_SQRT_2 * size);
        let series =
            t * (0.254_829_6 + t * (-0.284_496_74 + t * (1.421_413_8 + t * (-1.453_152 + t * 1.061_405_4))));
        *value = 0.5 * (*value + size * (1.0 - series * exp(-0.5 * size * size)));
    }
}

#[inline(always)]
pub fn softmax(values: &mut [f32], scale: f32) {
    let largest = reduce(values, f32::MIN, |value| value, |a, b| if a > b { a } else { b });
    for value in values.iter_mut() {
        *value = exp((*value - largest) * scale);
    }
    let share = 1.0 / sum(values, |value| value);
    for value in values {
        *value *= share;
    }
}

#[inline(always)]
pub fn layer_norm(values: &mut [f32], weights: &[f32], biases: &[f32], epsilon: f32) {
    let mean = sum(values, |value| value) / values.len() as f32;
    let variance = sum(values, |value| (value - mean) * (value - mean)) / values.len() as f32;
    let scale = 1.0 / (variance + epsilon).sqrt();
    for ((value, weight), bias) in values.iter_mut().zip(weights).zip(biases) {
        *value = (*value - mean) * scale * weight + bias;
    }
}

pub fn to_unit_length(values: &mut [f32]) {
    let length = sum(values, |value| value * value).sqrt().max(f32::MIN_POSITIVE);
    values.iter_mut().for_each(|value| *value /= length);
}
