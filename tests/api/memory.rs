//! The memory pool.

use opsmith::{DType, Tensor};

use crate::{for_each_device, make_arange, make_vector, open_isolated_device};

#[test]
fn pool_reuses_and_releases_buffers_of_dropped_tensors() {
    for_each_device(|device| {
        let device = &open_isolated_device(device)?;
        let a = make_arange(&[1 << 16], device)?;
        (0..50).try_for_each(|_| a.flip(&[0]).map(drop))?;
        assert_eq!((device.used_bytes(), device.pooled_bytes()), (4 << 16, 4 << 16));
        assert_eq!(Tensor::zeros(&[1 << 16], DType::I32, device)?.to_vec::<i32>()?, vec![0; 1 << 16]);
        device.release_pool();
        assert_eq!((device.pooled_bytes(), device.peak_bytes()), (0, 8 << 16));
        device.reset_peak();
        assert_eq!(device.peak_bytes(), 4 << 16);
        assert_eq!(a.flip(&[0])?.select(0, 0)?.to_vec::<i32>()?, [65_535]);
        Ok(())
    });
}

#[test]
fn pool_size_is_bounded_with_varied_allocation_sizes() {
    for_each_device(|device| {
        let device = &open_isolated_device(device)?;
        for megabytes in 1..40 {
            Tensor::zeros(&[megabytes << 20], DType::U8, device)?;
            assert!(device.pooled_bytes() <= 2 * (40 << 20));
        }
        assert_eq!(device.used_bytes(), 0);
        device.synchronize()
    });
}

#[test]
fn data_movement_ops_allocate_only_their_output() {
    for_each_device(|device| {
        let device = &open_isolated_device(device)?;
        let (a, indices) = (make_arange(&[256, 256], device)?.transpose(0, 1)?, make_arange(&[256], device)?);
        let indices_2d = indices.expand(&[256, 256])?;
        let results = [
            a.gather(0, &indices_2d)?,
            a.scatter(1, &indices_2d, &a)?,
            a.index_put(0, &indices, &a)?,
            a.embedding_lookup(&indices)?,
            a.slice_assign(0, 5, &indices_2d.narrow(0, 0, 9)?)?,
            Tensor::stack(&[&a, &indices_2d], 1)?,
            a.repeat(&[2, 2])?,
            a.pad(&[1, 2, 3, 4], 0)?,
            a.roll(3, 0)?,
            a.masked_fill(&make_vector(&[true], device)?, 1)?,
        ];
        assert!(device.pooled_bytes() <= 512, "the ops allocated {} temporary bytes", device.pooled_bytes());
        results.iter().try_for_each(Tensor::check)
    });
}
