{# The bounds checks in the accessors of a `custom` kernel. #}
override OPSMITH_CHECKED: bool = false;

// Whether the device was opened with `checked`.
//cuda: #ifdef OPSMITH_CHECKED
//cuda: return true;
//cuda: #else
//cuda: return false;
//cuda: #endif
fn opsmith_is_checked() -> bool {
    return OPSMITH_CHECKED;
}

fn opsmith_get_length(buffer: u32) -> u32 {
    return params.opsmith_lengths[buffer / 4u][buffer % 4u];
}

{% for access in ["load", "store"] %}
fn opsmith_can_{{ access }}(index: u32, len: u32) -> bool {
    let is_allowed = {{ "index < len" if bounds_checks else "(index < len) | !opsmith_is_checked()" }};
    {% if error_binding %}
    {# An out-of-bounds load is an error only on a checked device, since a kernel may discard the value. #}
    if !is_allowed{{ " & opsmith_is_checked()" if access == "load" else "" }} {
        opsmith_report_error(vec3u(index, 0u, len));
    }
    {% endif %}
    return is_allowed;
}
{% endfor %}
