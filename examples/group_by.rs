//! `SELECT customer, COUNT(*), SUM(amount), AVG(amount) .. GROUP BY customer`, over ten million rows.

use std::collections::BTreeMap;

use opsmith::{DType, Device, Distinct, Result, Tensor};

const ROW_COUNT: usize = 10_000_000;
const CUSTOMER_COUNT: f32 = 100_000.0;

pub(crate) struct Job {
    customers: Tensor,
    amounts: Tensor,
}

pub(crate) struct Groups {
    customers: Tensor,
    counts: Tensor,
    sums: Tensor,
    means: Tensor,
}

impl Job {
    pub(crate) fn new(device: &Device) -> Result<Self> {
        let skewed = Tensor::rand(&[ROW_COUNT], 1, device)?;
        Ok(Self {
            customers: skewed.mul(&skewed)?.mul(CUSTOMER_COUNT)?.cast(DType::I64)?.mul(37)?.add(5_000_000_000_i64)?,
            amounts: Tensor::rand(&[ROW_COUNT], 2, device)?.mul(100.0)?,
        })
    }

    pub(crate) fn run(&mut self) -> Result<Groups> {
        let Distinct { values: customers, inverse, counts } = self.customers.unique_with_counts()?;
        let sums = inverse.bincount_static(Some(&self.amounts), customers.len())?;
        Ok(Groups { means: sums.div(counts.cast(DType::F32)?)?, customers, counts, sums })
    }

    pub(crate) fn check(&self, groups: &Groups) -> Result<()> {
        let mut expected = BTreeMap::<i64, (i64, f64)>::new();
        for (customer, amount) in self.customers.to_vec()?.into_iter().zip(self.amounts.to_vec::<f32>()?) {
            let (count, sum) = expected.entry(customer).or_default();
            (*count, *sum) = (*count + 1, *sum + f64::from(amount));
        }
        assert!(groups.customers.to_vec::<i64>()?.iter().eq(expected.keys()));
        let (counts, sums, means) =
            (groups.counts.to_vec::<i64>()?, groups.sums.to_vec::<f32>()?, groups.means.to_vec::<f32>()?);
        for (group, (count, sum)) in expected.into_values().enumerate() {
            assert_eq!(counts[group], count);
            assert!((f64::from(sums[group]) / sum - 1.0).abs() < 1e-4);
            assert!((f64::from(means[group]) * count as f64 / sum - 1.0).abs() < 1e-4);
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    let mut job = Job::new(&Device::auto()?)?;
    let groups = job.run()?;
    job.check(&groups)?;
    println!(
        "customer {}\ncount {}\nsum {:.0}\nmean {:.2}",
        groups.customers, groups.counts, groups.sums, groups.means
    );
    Ok(())
}
