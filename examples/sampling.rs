//! Top-k and top-p sampling from a batch of wide logits, with a KV cache that is written in place.

use opsmith::{DType, Device, Order, Result, Tensor};

const BATCH_SIZE: usize = 64;
const VOCABULARY_SIZE: usize = 128_256;
const KEY_SIZE: usize = 256;
const CONTEXT_LEN: usize = 2048;
const STEP_COUNT: usize = 8;
const TOP_K: usize = 50;
const TOP_P: f32 = 0.9;
const TEMPERATURE: f32 = 0.8;

pub(crate) struct Job {
    logits: Tensor,
    keys: Tensor,
    cache: Tensor,
}

impl Job {
    pub(crate) fn new(device: &Device) -> Result<Self> {
        Ok(Self {
            logits: Tensor::rand(&[BATCH_SIZE, VOCABULARY_SIZE], 1, device)?.add(1e-7)?.log()?.mul(-2.0)?,
            keys: Tensor::rand(&[VOCABULARY_SIZE, KEY_SIZE], 2, device)?.cast(DType::F16)?,
            cache: Tensor::zeros(&[BATCH_SIZE, CONTEXT_LEN, KEY_SIZE], DType::F16, device)?,
        })
    }

    /// Returns the tokens, of shape `[BATCH_SIZE, STEP_COUNT]`. A real model would compute new logits from the cache at
    /// each step.
    pub(crate) fn run(&mut self) -> Result<Tensor> {
        let mut tokens = Vec::new();
        for step in 0..STEP_COUNT {
            let (top_logits, candidates) = self.logits.topk(TOP_K, -1, Order::Descending)?;
            let probabilities = top_logits.div(TEMPERATURE)?.softmax(-1)?;
            let in_tail = probabilities.cumsum(-1)?.sub(&probabilities)?.ge(TOP_P)?;
            let sampled = probabilities.masked_fill(&in_tail, 0.0)?.multinomial(step as u64)?;
            let token = candidates.gather(-1, &sampled.unsqueeze(-1)?)?;
            self.cache.slice_assign_mut(1, step, &self.keys.embedding_lookup(&token)?)?;
            tokens.push(token);
        }
        Tensor::cat(&tokens, 1)
    }

    pub(crate) fn check(&self, tokens: &Tensor) -> Result<()> {
        let (logits, tokens) = (self.logits.to_vec::<f32>()?, tokens.to_vec::<i64>()?);
        for (sequence, (logits, tokens)) in logits.chunks(VOCABULARY_SIZE).zip(tokens.chunks(STEP_COUNT)).enumerate() {
            let mut top_logits = logits.to_vec();
            top_logits.select_nth_unstable_by(TOP_K, |a, b| b.total_cmp(a));
            let sum_weights_above = |threshold: f32| {
                top_logits[..TOP_K]
                    .iter()
                    .filter(|&&logit| logit > threshold)
                    .map(|&logit| f64::from(logit / TEMPERATURE).exp())
                    .sum::<f64>()
            };
            for (step, &token) in tokens.iter().enumerate() {
                assert!(
                    sum_weights_above(logits[token as usize]) / sum_weights_above(f32::MIN) < f64::from(TOP_P) + 1e-4,
                    "token {token} is in the tail"
                );
                let cached = self.cache.select(0, sequence)?.select(0, step)?;
                assert_eq!(cached.to_bytes()?, self.keys.select(0, token as usize)?.to_bytes()?);
            }
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let mut job = Job::new(&Device::auto()?)?;
    let tokens = job.run()?;
    job.check(&tokens)?;
    println!("The first sequences:\n{}", tokens.narrow(0, 0, 3)?);
    Ok(())
}
