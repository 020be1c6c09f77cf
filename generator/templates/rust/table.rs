/// The params of the kernel, laid out as in WGSL and CUDA.
#[repr(C)]
#[derive(Clone, Copy, kernel::bytemuck::Pod, kernel::bytemuck::Zeroable)]
#[bytemuck(crate = "opsmith::kernel::bytemuck")]
struct Params {
    {% for field in fields %}{{ field.name }}: {{ field.ty }},{% endfor %}
}

const _: () = {
    assert!(kernel::abi::VERSION == {{ abi_version }}, "this code was generated for another version of opsmith");
    assert!(size_of::<Params>() == {{ params_size }});
    {% for field in fields %}assert!(std::mem::offset_of!(Params, {{ field.name }}) == {{ field.offset }});{% endfor %}
};

{% for shader in shader_infos %}
static INFO_{{ loop.index0 }}: kernel::ShaderInfo = kernel::ShaderInfo {
    entry_points: &[
        {% for entry in shader.entry_points %}
        kernel::EntryPoint {
            id: {{ entry[0] }},
            name: "{{ entry[1].name }}",
            symbol: "{{ entry[1].symbol }}",
            workgroup_size: {{ entry[1].workgroup_size }},
            shared_element_bytes: {{ entry[1].shared_element_bytes }},
            static_shared_bytes: {{ entry[1].static_shared_bytes }},
        },
        {% endfor %}
    ],
    requirements: kernel::Requirements {
        features: kernel::Features::NONE{% for feature in shader.feature_constants %}.with(kernel::Features::{{ feature }}){% endfor %},
        threads: {{ shader.info.requirements.threads }},
        workgroup_bytes: {{ shader.info.requirements.workgroup_bytes }},
        buffers: {{ shader.info.requirements.buffers }},
    },
    needs_bounds_checks: {{ shader.info.needs_bounds_checks }},
    has_loops: {{ shader.info.has_loops }},
    has_error_buffer: {{ shader.info.has_error_buffer }},
};
{% endfor %}

static KERNEL: kernel::Kernel = kernel::Kernel {
    matrix: &[
        {% for axis in matrix %}
        kernel::DTypeAxis { argument: "{{ axis.argument }}", choices: &[{% for choice in axis.choices %}&[{{ choice }}],{% endfor %}] },
        {% endfor %}
    ],
    variants: &[
        {% for variant in variants %}
        kernel::Variant {
            name: "{{ variant.name }}",
            vector_width: {{ variant.vector_width }},
            {% for shader in variant.shaders %}
            {{ shader.target }}: {% if shader.path %}kernel::Shader::{{ "cuda" if shader.target == "cuda" else "wgsl" }}(include_str!("../{{ shader.path }}"), &INFO_{{ shader.info_index }}){% else %}None{% endif %},
            {% endfor %}
        },
        {% endfor %}
    ],
};
