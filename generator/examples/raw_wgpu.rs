//! Launches `where_cond` and `gather` from raw wgpu and the manifest alone. `docs/manifest.md` explains each step.
//!
//! Run it with `cargo run -p opsmith-gen --example raw_wgpu`.

use std::{error::Error, fs, path::Path};

use serde_json::Value;
use wgpu::{BufferBindingType, BufferUsages, util::DeviceExt};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn get_u32(number: &Value) -> u32 {
    number.as_u64().and_then(|number| number.try_into().ok()).expect("the manifest field must be a u32")
}

fn get_items(array: &Value) -> &[Value] {
    array.as_array().expect("the manifest field must be an array")
}

fn find_item<'a>(array: &'a Value, key: &str, value: &str) -> &'a Value {
    get_items(array).iter().find(|item| item[key] == value).unwrap_or_else(|| panic!("no item has {key} = {value}"))
}

/// The params of one launch of `op`. Fields that are not set stay 0.
struct Params<'a> {
    op: &'a Value,
    words: Vec<u32>,
}

impl<'a> Params<'a> {
    /// Describes the iteration space `shape`. Each operand has a name and its strides, and starts at offset 0.
    fn new(op: &'a Value, shape: &[u32], operands: &[(&str, &[u32])]) -> Self {
        let mut params = Self { op, words: vec![0; get_u32(&op["params_bytes"]) as usize / 4] };
        params.set_field("space.len", shape.iter().product());
        params.set_field("space.outer_dim_count", shape.len() as u32 - 1);
        let mut column_strides = vec![0; shape.len()];
        column_strides[shape.len() - 1] = 1;
        // `space.dims` lists the innermost dim first.
        for (index, dim) in (0..shape.len()).rev().enumerate() {
            params.set_divisor(&format!("space.dims.{index}.size"), shape[dim]);
            for (name, strides) in operands.iter().chain([&("column", &column_strides[..])]) {
                let inner_extent = if index == 0 { 0 } else { strides[dim + 1].wrapping_mul(shape[dim + 1]) };
                let delta = strides[dim].wrapping_sub(inner_extent);
                params.set_field(&format!("space.dims.{index}.stride_deltas.{name}"), delta);
            }
        }
        params
    }

    /// Returns the index in `words` of a field. `path` has field names and array indices, as in `lookup.axes.0.size`.
    fn find_word(&self, path: &str) -> usize {
        let (mut field, mut offset) = (self.op, 0);
        for segment in path.split('.') {
            if let Ok(index) = segment.parse::<u32>() {
                offset += index * get_u32(&field["array_stride"]);
            } else {
                field = find_item(field.get("fields").unwrap_or(&self.op["params"]), "name", segment);
                offset += get_u32(&field["offset"]);
            }
        }
        offset as usize / 4
    }

    fn set_field(&mut self, path: &str, value: u32) {
        let index = self.find_word(path);
        self.words[index] = value;
    }

    fn set_divisor(&mut self, path: &str, value: u32) {
        let shift = value.next_power_of_two().ilog2();
        let magic = (((1 << shift) - u64::from(value)) << 32) / u64::from(value) + 1;
        for (name, word) in [("value", value), ("magic", magic as u32), ("shift", shift)] {
            self.set_field(&format!("{path}.{name}"), word);
        }
    }
}

struct Runtime {
    device: wgpu::Device,
    queue: wgpu::Queue,
    files: opsmith_gen::Files,
    buffer_padding_bytes: usize,
}

impl Runtime {
    /// Creates a storage buffer that holds `elements`, padded to a nonzero multiple of `buffer_padding_bytes`.
    fn create_buffer<T: bytemuck::Pod>(&self, elements: &[T]) -> wgpu::Buffer {
        let mut contents = bytemuck::cast_slice::<T, u8>(elements).to_vec();
        contents.resize(contents.len().max(1).next_multiple_of(self.buffer_padding_bytes), 0);
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC;
        self.device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents: &contents, usage })
    }

    fn read_buffer<T: bytemuck::Pod>(&self, buffer: &wgpu::Buffer, len: usize) -> Result<Vec<T>> {
        let (sender, receiver) = std::sync::mpsc::channel();
        wgpu::util::DownloadBuffer::read_buffer(&self.device, &self.queue, &buffer.slice(..), move |bytes| {
            let _ = sender.send(bytes.map(|bytes| bytes.to_vec()));
        });
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        Ok(bytemuck::pod_collect_to_vec(&receiver.recv()??[..len * size_of::<T>()]))
    }

    /// Launches an entry point of the portable shader for `dtypes`. `buffers` has each binding's buffer by name.
    fn launch_kernel(&self, params: &Params, dtypes: &[(&str, &str)], entry: &str, buffers: &[(&str, &wgpu::Buffer)]) {
        let serves_dtypes = |variant: &&Value| {
            dtypes.iter().all(|&(variable, dtype)| get_items(&variant["dtypes"][variable]).contains(&dtype.into()))
        };
        let variant = get_items(&params.op["variants"]).iter().find(serves_dtypes).expect("no variant has `dtypes`");
        let shader = find_item(&variant["shaders"], "target", "portable");
        let grid = &find_item(&shader["entry_points"], "name", entry)["grid"];
        let group_count =
            params.words[params.find_word("space.len")].div_ceil(get_u32(&grid["positions_per_workgroup"]));
        println!("{}: `{entry}` with {group_count} workgroups", shader["path"]);

        let (device, contents) = (&self.device, bytemuck::cast_slice(&params.words));
        let usage = BufferUsages::UNIFORM;
        let uniform = device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage });
        let mut bindings = vec![(0, BufferBindingType::Uniform, &uniform)];
        for declared in get_items(&shader["buffers"]) {
            let (_, buffer) = buffers.iter().find(|(name, _)| declared["name"] == *name).expect("a buffer is missing");
            let ty = BufferBindingType::Storage { read_only: declared["writable"] == false };
            bindings.push((get_u32(&declared["binding"]), ty, buffer));
        }
        // The layout is explicit, because a derived one omits the bindings that the entry point does not use.
        let (mut layout_entries, mut entries) = (Vec::new(), Vec::new());
        for (binding, ty, buffer) in bindings {
            let ty = wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None };
            let visibility = wgpu::ShaderStages::COMPUTE;
            layout_entries.push(wgpu::BindGroupLayoutEntry { binding, visibility, ty, count: None });
            entries.push(wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() });
        }
        let layout = &device
            .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries: &layout_entries });
        let bind_group =
            device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries });

        let source =
            shader["path"].as_str().and_then(|path| self.files.get(path)).expect("no file has the shader's path");
        let source = wgpu::ShaderSource::Wgsl(source.into());
        let pipeline_layout =
            wgpu::PipelineLayoutDescriptor { bind_group_layouts: &[Some(layout)], ..Default::default() };
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: Some(&device.create_pipeline_layout(&pipeline_layout)),
            module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: Some(entry),
            compilation_options: Default::default(),
            cache: None,
        });

        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &bind_group, &[]);
        let height = group_count.div_ceil(device.limits().max_compute_workgroups_per_dimension);
        pass.dispatch_workgroups(group_count.div_ceil(height), height, 1);
        drop(pass);
        self.queue.submit([encoder.finish()]);
    }
}

/// Broadcasts `cond` of shape `[3, 1, 67]`, `x` of shape `[41, 1]` and the scalar `y` to `[3, 41, 67]`.
fn check_where_cond(runtime: &Runtime, op: &Value) -> Result<()> {
    let cond: Vec<u8> = (0..3 * 67).map(|index| u8::from(index % 5 < 2)).collect();
    let (x, y): (Vec<f32>, f32) = ((0..41_u8).map(f32::from).collect(), -1.5);
    let select = |index: usize| if cond[index / (41 * 67) * 67 + index % 67] != 0 { x[index / 67 % 41] } else { y };
    let expected: Vec<f32> = (0..3 * 41 * 67).map(select).collect();

    let mut params = Params::new(op, &[3, 41, 67], &[("cond", &[67, 0, 1]), ("x", &[0, 1, 0])]);
    // All shaders of an op list the same inputs. The index of `y` among them is its bit in `scalar_mask`.
    let mut inputs =
        get_items(&op["variants"][0]["shaders"][0]["buffers"]).iter().filter(|item| item["kind"] == "input");
    params.set_field("space.scalar_mask", 1 << inputs.position(|input| input["name"] == "y").ok_or("no input `y`")?);
    params.set_field("y_scalar", y.to_bits());

    let (cond, x, placeholder) = (runtime.create_buffer(&cond), runtime.create_buffer(&x), runtime.create_buffer(&[0]));
    let out = runtime.create_buffer(&vec![f32::NAN; expected.len()]);
    let buffers = [("cond", &cond), ("x", &x), ("y", &placeholder), ("out", &out)];
    runtime.launch_kernel(&params, &[("C", "bool"), ("T", "f32")], "strided", &buffers);
    assert!(runtime.read_buffer::<f32>(&out, expected.len())? == expected, "`where_cond` differs from the CPU result");
    Ok(())
}

/// Gathers along dim 1 of `a`, of shape `[5, 50, 33]`, with `indices` of shape `[4, 45, 31]`.
fn check_gather(runtime: &Runtime, op: &Value) -> Result<()> {
    let a: Vec<f32> = (0..5 * 50 * 33_u16).map(f32::from).collect();
    let mut indices: Vec<u32> = (0..4 * 45 * 31).map(|index| index * 7 % 50).collect();
    let gather = |index: usize| a[(index / (45 * 31) * 50 + indices[index] as usize) * 33 + index % 31];
    let expected: Vec<f32> = (0..indices.len()).map(gather).collect();

    // The stride of `a` along the axis is 0 in the iteration space, and is in the lookup instead.
    let mut params = Params::new(op, &[4, 45, 31], &[("a", &[50 * 33, 0, 1]), ("indices", &[45 * 31, 31, 1])]);
    params.set_field("lookup.axes.0.size", 50);
    params.set_field("lookup.axes.0.stride", 33);

    let (a, out) = (runtime.create_buffer(&a), runtime.create_buffer(&vec![f32::NAN; expected.len()]));
    let errors = runtime.create_buffer(&[[0_u32; 4]; 2]);
    let mut launch_gather = |indices: &[u32], error_slot: u32| {
        params.set_field("space.error_slot", error_slot);
        let buffers = [("a", &a), ("indices", &runtime.create_buffer(indices)), ("out", &out), ("errors", &errors)];
        runtime.launch_kernel(&params, &[("T", "f32"), ("I", "u32")], "elements", &buffers);
    };
    launch_gather(&indices, 0);
    assert!(runtime.read_buffer::<f32>(&out, expected.len())? == expected, "`gather` differs from the CPU result");

    indices[4321] = 77;
    launch_gather(&indices, 1);
    let slots = runtime.read_buffer::<[u32; 4]>(&errors, 2)?;
    assert_eq!(slots, [[0; 4], [1, 77, 0, 50]], "only slot 1 must report an error: index 77 for a dim of size 50");
    println!("error slot 1: index {} is out of range for size {}", slots[1][1], slots[1][3]);
    Ok(())
}

fn main() -> Result<()> {
    let specs = tempfile::tempdir()?;
    for (group, file) in [("elementwise", "where_cond.toml"), ("indexing", "gather.toml")] {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../specs").join(group).join(file);
        fs::copy(source, specs.path().join(file))?;
    }
    // What `opsmith manifest` prints, and what `opsmith generate --unrolled` writes.
    let manifest = serde_json::to_value(opsmith_gen::manifest(&specs)?)?;
    let files = opsmith_gen::render(&specs)?.unroll_loops();
    assert_eq!(manifest["version"], 2, "unsupported manifest version");

    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    // The default descriptor requests WebGPU's default limits and no features.
    let (device, queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
    let buffer_padding_bytes = get_u32(&manifest["buffer_padding_bytes"]) as usize;
    let runtime = Runtime { device, queue, files, buffer_padding_bytes };
    check_where_cond(&runtime, find_item(&manifest["ops"], "name", "where_cond"))?;
    check_gather(&runtime, find_item(&manifest["ops"], "name", "gather"))?;
    println!("all results match on {}", adapter.get_info().name);
    Ok(())
}
