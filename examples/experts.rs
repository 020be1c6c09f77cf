//! Mixture-of-experts routing: selects experts, groups the tokens by expert, and combines the experts' outputs.

use opsmith::{DType, Device, Order, Result, Tensor};

const TOKEN_COUNT: usize = 8192;
const HIDDEN_SIZE: usize = 1024;
const EXPERT_COUNT: usize = 64;
const EXPERTS_PER_TOKEN: usize = 4;

pub(crate) struct Job {
    tokens: Tensor,
    gates: Tensor,
    /// One scale factor per expert, in place of a real model's matrix multiplication.
    experts: Tensor,
}

impl Job {
    pub(crate) fn new(device: &Device) -> Result<Self> {
        Ok(Self {
            tokens: Tensor::rand(&[TOKEN_COUNT, HIDDEN_SIZE], 1, device)?.cast(DType::BF16)?,
            gates: Tensor::rand(&[TOKEN_COUNT, EXPERT_COUNT], 2, device)?.mul(4.0)?,
            experts: Tensor::rand(&[EXPERT_COUNT, 1], 3, device)?.cast(DType::BF16)?,
        })
    }

    /// Returns the mixed tokens and the token count of each expert.
    pub(crate) fn run(&mut self) -> Result<(Tensor, Tensor)> {
        let (scores, selected) = self.gates.topk(EXPERTS_PER_TOKEN, -1, Order::Descending)?;
        let weights = scores.softmax(-1)?.cast(DType::BF16)?;
        let (expert, permutation) = selected.flatten()?.sort_with_indices(0, Order::Ascending)?;
        let token_counts = expert.bincount_static(None, EXPERT_COUNT)?;

        let grouped = self.tokens.index_select(0, &permutation.floor_div(EXPERTS_PER_TOKEN as u32)?)?;
        let outputs = grouped.mul(self.experts.index_select(0, &expert)?)?;

        let indices = Tensor::arange(0, permutation.len() as i64, 1, DType::I64, permutation.device())?;
        let by_token = outputs.embedding_lookup(
            &indices.scatter(0, &permutation, &indices)?.reshape(&[TOKEN_COUNT, EXPERTS_PER_TOKEN])?,
        )?;
        Ok((by_token.mul(weights.unsqueeze(-1)?)?.sum(1, false)?, token_counts))
    }

    pub(crate) fn check(&self, (mixed, token_counts): &(Tensor, Tensor)) -> Result<()> {
        let read_as_f32 = |tensor: &Tensor| tensor.cast(DType::F32)?.to_vec::<f32>();
        let (tokens, gates, experts, mixed) =
            (read_as_f32(&self.tokens)?, read_as_f32(&self.gates)?, read_as_f32(&self.experts)?, read_as_f32(mixed)?);
        let mut expected_counts = [0; EXPERT_COUNT];
        for ((token, gates), mixed) in
            tokens.chunks(HIDDEN_SIZE).zip(gates.chunks(EXPERT_COUNT)).zip(mixed.chunks(HIDDEN_SIZE))
        {
            let mut ranked: Vec<_> = (0..EXPERT_COUNT).collect();
            ranked.sort_by(|&a, &b| gates[b].total_cmp(&gates[a]));
            let (mut scale, mut weight_sum) = (0.0, 0.0);
            for &expert in &ranked[..EXPERTS_PER_TOKEN] {
                (scale, weight_sum) = (scale + gates[expert].exp() * experts[expert], weight_sum + gates[expert].exp());
                expected_counts[expert] += 1;
            }
            assert!(
                token.iter().zip(mixed).all(|(x, actual)| (x * scale / weight_sum - actual).abs() <= 0.02 * actual)
            );
        }
        assert_eq!(token_counts.to_vec::<i64>()?, expected_counts);
        Ok(())
    }
}

fn main() -> Result<()> {
    let mut job = Job::new(&Device::auto()?)?;
    let routed = job.run()?;
    job.check(&routed)?;
    println!("Tokens for each expert:\n{}", routed.1);
    Ok(())
}
