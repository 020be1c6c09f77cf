//! Builds requests without a device, and formats plans as text for tests to compare.

use opsmith_abi::iteration::IterationSpace;
use opsmith_abi::skeletons::{EntryPointInfo, GridRule, Header, IndexMapping, InputInfo, SpecInfo};
use opsmith_abi::{EntryPoint, Requirements, ShaderInfo, Target, VECTOR_BYTES};

use super::{Command, Grid, Launch, LookbackConfig, Plan, Request, ShaderContext, Slot, TensorInfo};
use crate::core::layout::Layout;
use crate::core::shape::Shape;
use crate::{BackendKind, DType, Error, Result};

/// A shape, which stands for its row-major layout, or `(shape, strides, offset)`.
pub trait IntoLayout: Copy {
    fn into_layout(self) -> Layout;
}

impl<const N: usize> IntoLayout for [usize; N] {
    fn into_layout(self) -> Layout {
        Layout::dense(Shape::new("test", &self).unwrap())
    }
}

impl<const N: usize> IntoLayout for ([usize; N], [usize; N], usize) {
    fn into_layout(self) -> Layout {
        Layout::new("test", self.0.into_iter().zip(self.1), self.2).unwrap()
    }
}

/// One call of a planner. By default it is for `f32`, a shader with every entry point, and an H100: CUDA's limits and
/// 132 multiprocessors.
pub struct Case<H: Header> {
    planner: fn(&Request<'_>) -> Result<Plan<H>>,
    shape: Shape,
    axes: Vec<usize>,
    indexed: Option<Layout>,
    inputs: Vec<(Option<Layout>, InputInfo)>,
    dtype: DType,
    target: Target,
    absent_entry_ids: Vec<u32>,
    pub spec: SpecInfo,
    pub lookback: LookbackConfig,
    pub shared_element_bytes: u32,
    pub output_count: usize,
    pub is_destination_unique: bool,
    pub has_counts: bool,
    pub capacity: Option<usize>,
}

impl<H: Header> Case<H> {
    pub fn new(planner: fn(&Request<'_>) -> Result<Plan<H>>, shape: &[usize], axes: &[usize]) -> Self {
        Self {
            planner,
            shape: Shape::new("test", shape).unwrap(),
            axes: axes.to_vec(),
            indexed: None,
            inputs: Vec::new(),
            dtype: DType::F32,
            target: Target::Cuda,
            absent_entry_ids: Vec::new(),
            spec: SpecInfo::PLAIN,
            lookback: LookbackConfig::new(BackendKind::Cuda, false, false),
            shared_element_bytes: 4,
            output_count: 1,
            is_destination_unique: true,
            has_counts: false,
            capacity: None,
        }
    }

    pub fn with(mut self, modify: impl FnOnce(&mut Self)) -> Self {
        modify(&mut self);
        self
    }

    /// Sets the dtype of every tensor, and with it the vector width.
    pub fn with_dtype(self, dtype: DType) -> Self {
        Self { dtype, ..self }
    }

    /// Selects wgpu with WebGPU's default limits: 256 threads and 16 KiB of workgroup memory.
    pub fn with_portable_target(self) -> Self {
        Self { target: Target::Portable, lookback: LookbackConfig::new(BackendKind::Wgpu, false, false), ..self }
    }

    pub fn without_entry(self, entry: H::Entry) -> Self {
        self.with(|case| case.absent_entry_ids.push(get_entry_info::<H>(entry).id))
    }

    pub fn with_indexed(self, layout: impl IntoLayout) -> Self {
        Self { indexed: Some(layout.into_layout()), ..self }
    }

    pub fn with_input(self, layout: impl IntoLayout) -> Self {
        self.with_mapped_input(IndexMapping::Broadcast, layout)
    }

    pub fn with_mapped_input(self, mapping: IndexMapping, layout: impl IntoLayout) -> Self {
        self.push_input(Some(layout.into_layout()), mapping, false)
    }

    pub fn with_scalar_input(self) -> Self {
        self.push_input(None, IndexMapping::Broadcast, false)
    }

    /// Adds an input from which the hook computes coordinates, which the kernel then checks.
    pub fn with_indices(self, mapping: IndexMapping, layout: impl IntoLayout) -> Self {
        self.push_input(Some(layout.into_layout()), mapping, true).with(|case| case.spec.reports_errors = true)
    }

    fn push_input(self, layout: Option<Layout>, mapping: IndexMapping, is_index_input: bool) -> Self {
        self.with(|case| case.inputs.push((layout, InputInfo { mapping, is_index_input })))
    }

    fn run_planner(&self) -> Result<Plan<H>> {
        let entries = H::SKELETON.entry_points.iter().filter(|entry| !self.absent_entry_ids.contains(&entry.id));
        let entry_points = entries.map(|&EntryPointInfo { id, name, .. }| EntryPoint {
            id,
            name,
            symbol: name,
            workgroup_size: 0,
            shared_element_bytes: self.shared_element_bytes,
            static_shared_bytes: 0,
        });
        let info = ShaderInfo {
            entry_points: entry_points.collect::<Vec<_>>().leak(),
            requirements: Requirements::default(),
            needs_bounds_checks: false,
            has_loops: false,
            has_error_buffer: self.spec.reports_errors,
        };
        let input_infos = self.inputs.iter().map(|&(_, info)| info).collect::<Vec<_>>().leak();
        let inputs = self.inputs.iter().map(|(layout, _)| Some(self.describe_tensor("input", layout.as_ref()?)));
        (self.planner)(&Request {
            op: "test",
            spec: &SpecInfo { inputs: input_infos, ..self.spec },
            shader: ShaderContext {
                info: &info,
                target: self.target,
                vector_width: self.get_vector_width(),
                limits: self.target.limits(),
                multiprocessor_count: 132,
                lookback: self.lookback,
            },
            shape: self.shape,
            axes: &self.axes,
            indexed: self.indexed.as_ref().map(|layout| self.describe_tensor("indexed", layout)),
            inputs: &inputs.collect::<Vec<_>>(),
            output_dtypes: &vec![self.dtype; self.output_count],
            is_destination_unique: self.is_destination_unique,
            has_counts: self.has_counts,
            capacity: self.capacity,
        })
    }

    fn get_vector_width(&self) -> usize {
        VECTOR_BYTES / self.dtype.size()
    }

    fn describe_tensor<'a>(&self, name: &'static str, layout: &'a Layout) -> TensorInfo<'a> {
        TensorInfo { name, layout, dtype: self.dtype, storage_bytes: layout.end_offset().unwrap() * self.dtype.size() }
    }

    /// Plans the case, and checks the grid of each untiled launch against its [`GridRule::Positions`].
    #[track_caller]
    fn make_plan(&self) -> Plan<H> {
        let plan = self.run_planner().unwrap();
        for launch in list_launches(&plan) {
            let entry = get_entry_info::<H>(launch.entry);
            let GridRule::Positions(get_position_count) = entry.grid else { continue };
            let space = read_space(&launch.header);
            if space.tiling.width == 0 {
                let expected = (space.len as usize).div_ceil(get_position_count(self.get_vector_width()));
                assert_eq!(launch.grid.groups, expected, "the grid of `{}` differs from its `GridRule`", entry.name);
            }
        }
        plan
    }

    /// Returns what `read_fields` reads from the params header of each launch.
    #[track_caller]
    pub fn map_headers<T>(&self, read_fields: impl Fn(&H) -> T) -> Vec<T> {
        list_launches(&self.make_plan()).map(|launch| read_fields(&launch.header)).collect()
    }

    /// `expected` has `name(groups)` or `name(groups, threads, stage_len)` for each launch.
    #[track_caller]
    pub fn assert_launches(&self, expected: &str) {
        assert_eq!(list_launches(&self.make_plan()).map(format_launch).collect::<Vec<_>>().join(", "), expected);
    }

    /// `expected` is `[tiles_per_row, width, row_count, low_row_bits, column_bits]` of the only launch.
    #[track_caller]
    pub fn assert_tiling(&self, expected_launch: &str, expected: [u32; 5]) {
        self.assert_launches(expected_launch);
        let tiling = self.map_headers(read_space)[0].tiling;
        let actual =
            [tiling.tiles_per_row.value, tiling.width, tiling.row_count, tiling.low_row_bits, tiling.column_bits];
        assert_eq!(actual, expected);
    }

    /// `expected` has a line for each command, and one for the results. `tN` is a temporary, and `-` a placeholder.
    #[track_caller]
    pub fn assert_commands(&self, expected: &[&str]) {
        let plan = self.make_plan();
        let mut temporaries = (0..).map(|index| format_slot(Slot::Temporary(index)));
        let lines = plan.commands.iter().map(|command| match *command {
            Command::Allocate { layout, dtype, memory } => {
                format!("{} = {memory:?} {dtype} {}", temporaries.next().unwrap(), format_layout(layout))
            }
            Command::Call { builtin, source, layout } => {
                let (name, source) = (temporaries.next().unwrap(), format_slot(source));
                format!("{name} = {builtin:?} of {source} {}", format_layout(layout))
            }
            Command::CopyDestination => "copy destination".to_owned(),
            Command::Resize { tensor, count, count_index } => {
                format!("resize {} to {}[{count_index}]", format_slot(tensor), format_slot(count))
            }
            Command::Launch(ref launch) => [
                format_launch(launch),
                format_slots("indexed", launch.indexed.map(Some)),
                format_slots("outputs", launch.outputs.clone()),
                format_slots("scratch", launch.scratch.into_iter().take(H::SKELETON.scratch_buffers.len())),
                format_slots("unbound", launch.unbound_outputs.iter().copied().map(Some)),
            ]
            .concat(),
        });
        let results = format!("return{}", format_slots("results", plan.results.iter().copied().map(Some)));
        assert_eq!(lines.chain([results]).collect::<Vec<_>>(), expected);
    }

    /// Checks the strides of the first tensor that the plan allocates.
    #[track_caller]
    pub fn assert_output_strides(&self, expected: &[usize]) {
        let Command::Allocate { layout, .. } = self.make_plan().commands[0] else { panic!("expected an allocation") };
        assert_eq!(&layout.strides[..layout.shape.len()], expected);
    }

    #[track_caller]
    pub fn assert_shape_mismatch(&self, expected_text: &str) {
        let error = self.get_error();
        let is_expected = matches!(&error, Error::ShapeMismatch { message, .. } if message.contains(expected_text));
        assert!(is_expected, "expected a shape mismatch with {expected_text:?}, got {error:?}");
    }

    #[track_caller]
    pub fn get_error(&self) -> Error {
        self.run_planner().err().expect("the planner must reject the request")
    }
}

fn get_entry_info<H: Header>(entry: H::Entry) -> &'static EntryPointInfo {
    entry.into()
}

/// `H` must start with an iteration space.
fn read_space<H: Header>(header: &H) -> IterationSpace {
    bytemuck::pod_read_unaligned(&bytemuck::bytes_of(header)[..size_of::<IterationSpace>()])
}

fn list_launches<H: Header>(plan: &Plan<H>) -> impl Iterator<Item = &Launch<H>> {
    plan.commands.iter().filter_map(|command| if let Command::Launch(launch) = command { Some(launch) } else { None })
}

fn format_launch<H: Header>(launch: &Launch<H>) -> String {
    let name = get_entry_info::<H>(launch.entry).name;
    match launch.grid {
        Grid { groups, threads: 0, stage_len: 0 } => format!("{name}({groups})"),
        Grid { groups, threads, stage_len } => format!("{name}({groups}, {threads}, {stage_len})"),
    }
}

/// Omits the strides and the offset of a layout that is row-major from offset 0.
fn format_layout(layout: Layout) -> String {
    let Layout { shape, strides, offset } = layout;
    if offset == 0 && layout.is_contiguous() {
        return format!("{shape:?}");
    }
    format!("({shape:?}, {:?}, {offset})", &strides[..shape.len()])
}

fn format_slot(slot: Slot) -> String {
    match slot {
        Slot::Indexed => "argument".to_owned(),
        Slot::Counts => "counts".to_owned(),
        Slot::Temporary(index) => format!("t{index}"),
    }
}

fn format_slots(label: &str, slots: impl IntoIterator<Item = Option<Slot>>) -> String {
    let names: Vec<_> = slots.into_iter().map(|slot| slot.map_or("-".to_owned(), format_slot)).collect();
    if names.is_empty() { String::new() } else { format!(" {label}={}", names.join(",")) }
}
