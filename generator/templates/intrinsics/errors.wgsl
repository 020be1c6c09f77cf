{# Reports a device error: an out-of-bounds index, or a failed `ensure`. #}
@group(0) @binding({{ error_binding }}) var<storage, read_write> errors: array<atomic<u32>>;

// This thread's error: (code or 0, index low word, index high word, dim size).
var<private> thread_error: vec4u;

{% if uses_ensure %}
fn ensure(condition: bool) {
    thread_error.x = select({{ error_code }}u, thread_error.x, condition);
}
{% endif %}

// Only the first caller writes the launch's error slot.
fn opsmith_report_error(details: vec3u) {
    let slot = {{ error_slot_words }}u * params.{{ params.error_slot }};
    if atomicLoad(&errors[slot]) == 0u && atomicExchange(&errors[slot], {{ error_code }}u) == 0u {
        for (var word = 0u; word < 3u; word++) {
            atomicStore(&errors[slot + 1u + word], details[word]);
        }
    }
}

fn report_thread_error() {
    if thread_error.x != 0u {
        opsmith_report_error(thread_error.yzw);
    }
}
