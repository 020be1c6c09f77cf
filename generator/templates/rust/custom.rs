{{ doc }}
#[allow(dead_code, unsafe_code)]
#[allow(rustdoc::bare_urls, rustdoc::broken_intra_doc_links, rustdoc::invalid_html_tags, clippy::doc_lazy_continuation, clippy::doc_overindented_list_items)]
pub mod {{ name }} {
    use opsmith::kernel;

    {% include "rust/table.rs" %}

    /// The entry points of the kernel.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[allow(clippy::enum_variant_names, reason = "the spec names the entry points")]
    pub enum Entry {
        {% for entry in entries %}#[doc = " `{{ entry.name }}`."] {{ entry.variant }},{% endfor %}
    }

    /// The tensors and params of one launch.
    pub struct Args<'a> {
        {% for arg in args %}#[doc = " The spec's binding or param `{{ arg.name }}`."] pub {{ arg.name }}: {{ arg.ty }},{% endfor %}
    }

    /// The variant of the kernel for one device and one choice of dtypes.
    #[derive(Clone, Copy)]
    pub struct Launcher<'d> {
        call: kernel::Call<'d>,
        program: kernel::Program<'d>,
        dtypes: [opsmith::DType; {{ dtype_parameters | length }}],
    }

    impl<'d> Launcher<'d> {
        /// Selects the variant. `op` is the op name in error messages.
        pub fn new(
            op: &'static str,
            device: &'d opsmith::Device,
            {% for parameter in dtype_parameters %}{{ parameter }}: opsmith::DType,{% endfor %}
        ) -> opsmith::Result<Self> {
            let call = kernel::Call::new(op, device);
            let dtypes = [{% for parameter in dtype_parameters %}{{ parameter }},{% endfor %}];
            Ok(Self { call, program: call.select(&KERNEL, &dtypes)?, dtypes })
        }

        /// The target whose shader runs.
        pub fn target(&self) -> kernel::Target {
            self.program.target()
        }

        /// The maximum workgroup size and workgroup memory of this device.
        pub fn limits(&self) -> kernel::DeviceLimits {
            self.program.limits()
        }

        /// The maximum `STAGE_LEN` of `entry`, given its static workgroup memory, or 0 if it has no dynamic
        /// shared memory.
        pub fn stage_capacity(&self, entry: Entry) -> usize {
            self.program.stage_capacity(entry as u32)
        }

        {% for constant in constants %}
        #[doc = " The spec's value of `{{ constant.name }}` for this target."]
        pub fn {{ constant.getter }}(&self) -> usize {
            [{{ constant.values | join(sep=", ") }}][self.target() as usize]
        }
        {% endfor %}

        /// Enqueues a launch of the entry point `entry`.
        {% if not has_bounds_checks %}
        ///
        /// # Safety
        ///
        /// The spec disables bounds checks. With these arguments, every tensor and array access must be in bounds,
        /// and the kernel must write workgroup memory before it reads it.
        {% endif %}
        pub {% if not has_bounds_checks %}unsafe{% endif %} fn launch(&self, entry: Entry, grid: impl Into<kernel::Grid>, args: Args<'_>) -> opsmith::Result<()> {
            let mut params = Params { {% for field in fields %}{{ field.name }}: {{ field.value }},{% endfor %} };
            let mut tensors = [{% for binding in bindings %}("{{ binding.name }}", {{ binding.dtype }}, {{ binding.argument }}),{% endfor %}];
            let lengths_offset = {% if lengths_field %}Some(std::mem::offset_of!(Params, {{ lengths_field }})){% else %}None{% endif %};
            unsafe { self.program.launch_custom(entry as u32, grid.into(), kernel::bytemuck::bytes_of_mut(&mut params), lengths_offset, &mut tensors) }
        }
    }
}
