{# The `params` uniform, and the `opsmith-abi` structs that it contains. #}

{% for struct in params.structs %}
struct {{ struct.name }} {
    {% for field in struct.fields %}
    {{ field.name }}: {{ field.ty }},
    {% endfor %}
}
{% endfor %}

struct Params {
    {% for field in params.fields %}
    {{ "@align(16) " if loop.first else "" }}{{ field.name }}: {{ field.ty }},
    {% endfor %}
}

@group(0) @binding(0) var<uniform> params: Params;

override {{ overrides.workgroup_size }}: u32 = 256u;
override {{ overrides.shared_len }}: u32 = 1u;
