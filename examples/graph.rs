//! One round of message passing on a graph, with a softmax over the edges into each node.

use opsmith::{DType, Device, Reduce, Result, Tensor};

const NODE_COUNT: usize = 200_000;
const EDGE_COUNT: usize = 2_000_000;
const FEATURE_COUNT: usize = 16;

pub(crate) struct Job {
    features: Tensor,
    scores: Tensor,
    sources: Tensor,
    targets: Tensor,
}

impl Job {
    pub(crate) fn new(device: &Device) -> Result<Self> {
        // As in real graphs, a few nodes get many of the edges.
        let skewed = Tensor::rand(&[EDGE_COUNT], 4, device)?;
        Ok(Self {
            features: Tensor::rand(&[NODE_COUNT, FEATURE_COUNT], 1, device)?,
            scores: Tensor::rand(&[NODE_COUNT], 2, device)?.sub(0.5)?,
            sources: Tensor::rand(&[EDGE_COUNT], 3, device)?.mul(NODE_COUNT as f32 - 1.0)?.cast(DType::I64)?,
            targets: skewed.mul(&skewed)?.mul(NODE_COUNT as f32 - 1.0)?.cast(DType::I64)?,
        })
    }

    /// Returns each node's weighted mean of its neighbours' features.
    pub(crate) fn run(&mut self) -> Result<Tensor> {
        let Self { features, scores, sources, targets } = self;
        let logits = scores.index_select(0, sources)?.add(scores.index_select(0, targets)?)?;
        let logits = logits.maximum(logits.mul(0.2)?)?;

        let zeros = Tensor::zeros(&[NODE_COUNT], DType::F32, features.device())?;
        let max_logits = zeros.scatter_reduce(0, targets, &logits, Reduce::Max.excluding_self())?;
        let weights = logits.sub(max_logits.index_select(0, targets)?)?.exp()?;
        let weights = weights.div(zeros.index_add(0, targets, &weights)?.index_select(0, targets)?)?;

        let mut aggregated = Tensor::zeros(features.shape(), DType::F32, features.device())?;
        aggregated.index_add_mut(0, targets, &features.index_select(0, sources)?.mul(weights.unsqueeze(1)?)?)?;
        Ok(aggregated)
    }

    pub(crate) fn check(&self, aggregated: &Tensor) -> Result<()> {
        let (features, scores) = (self.features.to_vec::<f32>()?, self.scores.to_vec::<f32>()?);
        let (mut sums, mut weight_sums) = (vec![0.0; NODE_COUNT * FEATURE_COUNT], vec![0.0; NODE_COUNT]);
        for (source, target) in self.sources.to_vec::<i64>()?.into_iter().zip(self.targets.to_vec::<i64>()?) {
            let (source, target) = (source as usize, target as usize);
            let logit = f64::from(scores[source] + scores[target]);
            let weight = logit.max(0.2 * logit).exp();
            weight_sums[target] += weight;
            (0..FEATURE_COUNT).for_each(|k| {
                sums[target * FEATURE_COUNT + k] += weight * f64::from(features[source * FEATURE_COUNT + k])
            });
        }
        for (index, actual) in aggregated.to_vec::<f32>()?.into_iter().enumerate() {
            let expected = sums[index] / weight_sums[index / FEATURE_COUNT].max(f64::MIN_POSITIVE);
            assert!((f64::from(actual) - expected).abs() < 1e-4, "element {index} is {actual}, expected {expected}");
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let mut job = Job::new(&Device::auto()?)?;
    let aggregated = job.run()?;
    job.check(&aggregated)?;
    println!("Aggregated node features:\n{aggregated:.3}");
    Ok(())
}
