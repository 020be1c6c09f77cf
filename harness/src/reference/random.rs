//! The random ops.

use opsmith::DType;

use crate::host::HostTensor;

const FNV_OFFSET: u64 = 0xcbf2_9ce4_8422_2325;
const FNV_PRIME: u64 = 0x100_0000_01b3;

/// The first word of Philox2x32-10.
fn philox(seed: u64, position: usize) -> u32 {
    let (mut key, mut counter) = (seed as u32, (position as u32, (seed >> 32) as u32));
    for _ in 0..10 {
        let product = 0xd256_d193 * u64::from(counter.0);
        counter = ((product >> 32) as u32 ^ key ^ counter.1, product as u32);
        key = key.wrapping_add(0x9e37_79b9);
    }
    counter.0
}

pub fn rand(shape: &[usize], seed: u64) -> HostTensor {
    HostTensor::from_values(DType::F32, shape, |position| {
        (f64::from(philox(seed, position) >> 8) / 2_f64.powi(24)).into()
    })
}

/// Samples each row by the exponential race method: the index that minimizes `Exp(1) / weight`. A device may choose
/// another index if two keys are within a few parts per million.
pub fn multinomial(a: &HostTensor, seed: u64) -> HostTensor {
    let seed =
        seed ^ "multinomial".bytes().fold(FNV_OFFSET, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME));
    let (&row_len, batch_shape) = a.shape.split_last().unwrap_or((&1, &[]));
    let compute_key = |position: usize| {
        -(-(f64::from(philox(seed, position)) + 0.5) / 2_f64.powi(32)).ln_1p() / a.value(position).to_f64().abs()
    };
    HostTensor::from_fn(DType::I64, batch_shape, |row, _| {
        let keys = (0..row_len).map(|index| (compute_key(row * row_len + index), index));
        keys.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, index)| index as u64)
    })
}
