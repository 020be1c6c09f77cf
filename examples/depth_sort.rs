//! Culls and depth-sorts points in a renderer's own wgpu buffer, and writes the draw order to its index buffer.

use opsmith::wgpu::util::{BufferInitDescriptor, DeviceExt};
use opsmith::wgpu::{self, BufferUsages};
use opsmith::{DType, Device, Order, Result, Tensor};

const POINT_COUNT: usize = 4_000_000;
const NEAR_PLANE: f32 = 0.1;

pub(crate) struct Job {
    points: Tensor,
    forward: Tensor,
    /// The indices of the visible points from back to front, followed by those of the culled points.
    order: Tensor,
    visible_count: Tensor,
}

impl Job {
    /// Creates the job with tensors that opsmith allocates, instead of the renderer's buffers.
    #[allow(dead_code, reason = "the benchmark times both back ends through this constructor")]
    pub(crate) fn new(device: &Device) -> Result<Self> {
        let make_zeros = |shape: &[usize]| Tensor::zeros(shape, DType::U32, device);
        Self::from_tensors(
            Tensor::rand(&[POINT_COUNT, 3], 1, device)?.sub(0.5)?,
            make_zeros(&[POINT_COUNT])?,
            make_zeros(&[])?,
        )
    }

    fn from_tensors(points: Tensor, order: Tensor, visible_count: Tensor) -> Result<Self> {
        Ok(Self {
            forward: Tensor::from_slice(&[0.0_f32, 0.6, 0.8], &[3], points.device())?,
            points,
            order,
            visible_count,
        })
    }

    /// Culls and sorts the points for one frame, without waiting for the device.
    pub(crate) fn run(&mut self) -> Result<()> {
        let depth = self.points.mul(&self.forward)?.sum(1, false)?;
        let in_view = depth.gt(NEAR_PLANE)?.logical_and(self.points.select(1, 0)?.abs()?.lt(&depth)?)?;
        self.order.copy_from(in_view.where_cond(&depth, f32::NEG_INFINITY)?.argsort(0, Order::Descending)?)?;
        self.visible_count.copy_from(in_view.count_nonzero_all()?)
    }

    pub(crate) fn check(&self, _: &()) -> Result<()> {
        let (points, mut order) = (self.points.to_vec::<f32>()?, self.order.to_vec::<u32>()?);
        let get_depth = |point: &u32| 0.6 * points[3 * *point as usize + 1] + 0.8 * points[3 * *point as usize + 2];
        let get_frustum_margin = |point: &u32| get_depth(point) - points[3 * *point as usize].abs().max(NEAR_PLANE);
        let (visible, culled) = order.split_at(self.visible_count.item::<u32>()? as usize);
        assert!(
            visible.iter().all(|point| get_frustum_margin(point) > -1e-6)
                && culled.iter().all(|point| get_frustum_margin(point) < 1e-6)
        );
        assert!(visible.is_sorted_by(|far, near| get_depth(far) > get_depth(near) - 1e-6));
        order.sort_unstable();
        assert!(order.into_iter().eq(0..POINT_COUNT as u32));
        Ok(())
    }
}

fn main() -> std::result::Result<(), Box<dyn std::error::Error>> {
    // The renderer's existing device and buffers.
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let descriptor = wgpu::DeviceDescriptor {
        required_features: Device::useful_features(&adapter),
        required_limits: adapter.limits(),
        ..Default::default()
    };
    let (gpu, queue) = pollster::block_on(adapter.request_device(&descriptor))?;
    let create_buffer = |contents: &[u8], usage: BufferUsages| {
        gpu.create_buffer_init(&BufferInitDescriptor {
            label: None,
            contents,
            usage: usage | BufferUsages::STORAGE | BufferUsages::COPY_SRC,
        })
    };
    let positions: Vec<f32> = (0..3 * POINT_COUNT).map(|_| fastrand::f32() - 0.5).collect();
    let vertices = create_buffer(bytemuck::cast_slice(&positions), BufferUsages::VERTEX);
    let indices = create_buffer(&vec![0; 4 * POINT_COUNT], BufferUsages::INDEX);
    let draw_args = wgpu::util::DrawIndexedIndirectArgs { instance_count: 1, ..Default::default() };
    let draw_args = create_buffer(draw_args.as_bytes(), BufferUsages::INDIRECT);

    let device = &Device::from_wgpu(gpu.clone(), queue)?;
    // SAFETY: the renderer writes to these buffers only between a flush and the next frame.
    let import_buffer = |buffer: &wgpu::Buffer, shape: &[usize], dtype: DType| unsafe {
        Tensor::from_wgpu_buffer(buffer, 0, shape, dtype, device)
    };
    // The index count is the first word of the indirect draw arguments.
    let mut job = Job::from_tensors(
        import_buffer(&vertices, &[POINT_COUNT, 3], DType::F32)?,
        import_buffer(&indices, &[POINT_COUNT], DType::U32)?,
        import_buffer(&draw_args, &[], DType::U32)?,
    )?;

    job.run()?;
    let verdict = job.order.verdict();
    device.flush()?;
    // A pass with `set_index_buffer(indices)` and `draw_indexed_indirect(draw_args)` can be submitted from here on.

    verdict.wait()?;
    job.check(&())?;
    println!("{} of {POINT_COUNT} points are in view, in the order\n{}", job.visible_count.item::<u32>()?, job.order);
    Ok(())
}
