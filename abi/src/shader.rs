//! Shader reflection: what the generator reads from a validated shader, and the runtime needs to launch it.

use std::fmt;

/// The reflection data of one generated file.
#[derive(Debug)]
pub struct ShaderInfo {
    /// In the order of the file.
    pub entry_points: &'static [EntryPoint],
    /// What the device must provide.
    pub requirements: Requirements,
    /// Whether the back end must bound every index and loop at run time.
    pub needs_bounds_checks: bool,
    /// Whether the spec's own code has a loop.
    pub has_loops: bool,
    /// Whether the last binding is the device's [error buffer](crate::error_buffer).
    pub has_error_buffer: bool,
}

impl ShaderInfo {
    /// Returns the entry point with the given [`id`](EntryPoint::id) and its index in the file, if this shader has it.
    pub fn find_entry_point(&self, id: u32) -> Option<(usize, &'static EntryPoint)> {
        self.entry_points.iter().enumerate().find(|(_, entry_point)| entry_point.id == id)
    }
}

/// One entry point of a shader.
#[derive(Debug)]
pub struct EntryPoint {
    /// The discriminant of its variant in the `Entry` enum of the skeleton or of the `custom` spec.
    pub id: u32,
    /// Its name in WGSL.
    pub name: &'static str,
    /// Its name in CUDA.
    pub symbol: &'static str,
    /// The threads of a workgroup, or 0 if the launch sets [`overrides::WORKGROUP_SIZE`].
    pub workgroup_size: u32,
    /// The size of one element of its dynamic shared memory, or 0 if it has none.
    pub shared_element_bytes: u32,
    /// The size of its statically sized workgroup memory.
    pub static_shared_bytes: u32,
}

impl EntryPoint {
    /// Whether the launch chooses the workgroup size and the length of one shared array.
    pub const fn has_dynamic_shared_memory(&self) -> bool {
        self.shared_element_bytes > 0
    }

    /// The maximum number of elements of dynamic shared memory under `limits`, or 0 if this entry point has none.
    pub fn compute_shared_capacity(&self, limits: &DeviceLimits) -> usize {
        // WebGPU counts each variable in units of 16 bytes.
        let free_bytes = limits.workgroup_bytes.saturating_sub(self.static_shared_bytes) / 16 * 16;
        free_bytes.checked_div(self.shared_element_bytes).unwrap_or(0) as usize
    }
}

/// The names of the WGSL `override` declarations that a runtime sets.
pub mod overrides {
    /// The workgroup size of an entry point with dynamic shared memory.
    pub const WORKGROUP_SIZE: &str = "STAGE_THREADS";
    /// The number of elements of dynamic shared memory.
    pub const SHARED_LEN: &str = "STAGE_LEN";
    /// If true, a `custom` kernel also reports loads that are out of bounds. On CUDA it is a macro.
    pub const CHECKED: &str = "OPSMITH_CHECKED";
    /// If true, the driver's `exp` and `log2` give IEEE's special values, and the shader skips its own tests for them.
    pub const IEEE_FUNCTIONS: &str = "OPSMITH_IEEE_FUNCTIONS";
    /// If true, the driver's subgroup barrier also orders workgroup memory.
    pub const ORDERING_SUBGROUP_BARRIER: &str = "OPSMITH_ORDERING_SUBGROUP_BARRIER";
}

/// What a shader needs of a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Requirements {
    /// The features beyond standard WGSL.
    pub features: Features,
    /// The threads of its largest workgroup.
    pub threads: u32,
    /// The static workgroup memory of its largest entry point.
    pub workgroup_bytes: u32,
    /// The number of storage buffers.
    pub buffers: u32,
}

impl Requirements {
    /// Whether a device with `limits` can run the shader.
    pub fn are_met_by(&self, limits: &DeviceLimits) -> bool {
        self.features.without(limits.features) == Features::NONE
            && self.threads <= limits.threads
            && self.workgroup_bytes <= limits.workgroup_bytes
            && self.buffers <= limits.buffers
    }
}

/// What a device provides to one launch.
#[derive(Clone, Copy, Debug)]
pub struct DeviceLimits {
    /// The features beyond standard WGSL.
    pub features: Features,
    /// The maximum number of threads in a workgroup.
    pub threads: u32,
    /// The maximum size of workgroup memory.
    pub workgroup_bytes: u32,
    /// The maximum number of storage buffers.
    pub buffers: u32,
}

/// A set of hardware features. It displays and serializes as wgpu's names for them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Features(u8);

#[allow(missing_docs, reason = "the constants are what their names say")]
impl Features {
    pub const NONE: Self = Self(0);
    pub const SUBGROUPS: Self = Self(1);
    pub const SUBGROUP_BARRIERS: Self = Self(1 << 1);
    pub const F64: Self = Self(1 << 2);
    pub const INT64: Self = Self(1 << 3);
    pub const INT64_ATOMICS: Self = Self(1 << 4);
    pub const FLOAT_ATOMICS: Self = Self(1 << 5);
    pub const ALL: Self = Self((1 << Self::NAMES.len()) - 1);

    /// For each bit, the name of its constant and wgpu's name.
    const NAMES: [(&str, &str); 6] = [
        ("SUBGROUPS", "SUBGROUP"),
        ("SUBGROUP_BARRIERS", "SUBGROUP_BARRIER"),
        ("F64", "SHADER_F64"),
        ("INT64", "SHADER_INT64"),
        ("INT64_ATOMICS", "SHADER_INT64_ATOMIC_ALL_OPS"),
        ("FLOAT_ATOMICS", "SHADER_FLOAT32_ATOMIC"),
    ];

    /// The union of the two sets.
    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The features of this set that are not in `other`.
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// The name of the constant of each feature in the set.
    pub fn constant_names(self) -> impl Iterator<Item = &'static str> {
        self.names().map(|(constant, _)| constant)
    }

    fn wgpu_names(self) -> impl Iterator<Item = &'static str> {
        self.names().map(|(_, wgpu_name)| wgpu_name)
    }

    fn names(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        Self::NAMES.into_iter().enumerate().filter(move |(bit, _)| self.0 >> bit & 1 == 1).map(|(_, names)| names)
    }
}

impl fmt::Display for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.wgpu_names().collect::<Vec<_>>().join(", "))
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Features {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.wgpu_names())
    }
}
