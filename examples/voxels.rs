//! Voxel downsampling: replaces the points in each voxel of a grid with their centroid.

use std::collections::BTreeMap;

use opsmith::{DType, Device, Distinct, Result, Tensor};

const POINT_COUNT: usize = 4_000_000;
/// The number of voxels along each side of the unit cube.
const GRID_SIZE: i32 = 128;

pub(crate) struct Job {
    points: Tensor,
    strides: Tensor,
}

impl Job {
    pub(crate) fn new(device: &Device) -> Result<Self> {
        let uniform = Tensor::rand(&[POINT_COUNT, 3], 1, device)?;
        Ok(Self {
            points: uniform.mul(&uniform)?,
            strides: Tensor::from_slice(&[GRID_SIZE * GRID_SIZE, GRID_SIZE, 1], &[3], device)?,
        })
    }

    pub(crate) fn run(&mut self) -> Result<Tensor> {
        let coordinates = self.points.mul(GRID_SIZE)?.floor()?.cast(DType::I32)?;
        let Distinct { inverse, counts, .. } = coordinates.mul(&self.strides)?.sum(1, false)?.unique_with_counts()?;
        let mut sums = Tensor::zeros(&[counts.len(), 3], DType::F32, counts.device())?;
        sums.index_add_mut(0, &inverse, &self.points)?;
        sums.div(counts.cast(DType::F32)?.unsqueeze(1)?)
    }

    pub(crate) fn check(&self, centroids: &Tensor) -> Result<()> {
        let mut voxels = BTreeMap::<[i32; 3], ([f64; 3], f64)>::new();
        for point in self.points.to_vec::<f32>()?.as_chunks::<3>().0 {
            let (sums, count) = voxels.entry(point.map(|x| (x * GRID_SIZE as f32) as i32)).or_default();
            (0..3).for_each(|axis| sums[axis] += f64::from(point[axis]));
            *count += 1.0;
        }
        assert_eq!(centroids.shape(), [voxels.len(), 3]);
        let expected = voxels.into_values().flat_map(|(sums, count)| sums.map(|sum| sum / count));
        assert!(
            centroids
                .to_vec::<f32>()?
                .into_iter()
                .zip(expected)
                .all(|(actual, expected)| (f64::from(actual) - expected).abs() < 1e-5)
        );
        Ok(())
    }
}

fn main() -> Result<()> {
    let mut job = Job::new(&Device::auto()?)?;
    let centroids = job.run()?;
    job.check(&centroids)?;
    println!("{POINT_COUNT} points became {}:\n{centroids:.4}", centroids.shape()[0]);
    Ok(())
}
