{# Evaluates `apply` on a batch. Positions past the end are computed too, but must not report errors. #}
{% component map_batch(outputs, width, call, uses_ensure, report_call) %}
    {{ <declare_results outputs={outputs} width={width}/> }}
    for (var k = 0u; k < {{ width }}u; k++) {
        let element = unpack_element(batch, k);
        {% if uses_ensure %}
        let previous_code = thread_error.x;
        {% endif %}
        {{ <set_results outputs={outputs} call={call}/> }}
        {% if uses_ensure %}
        thread_error.x = select(previous_code, thread_error.x, first + k < params.space.len);
        {% endif %}
    }
    {{ report_call }}
{% endcomponent %}

fn write_outputs(first: u32, batch: Batch) {
    {{ <map_batch outputs={outputs} width={vector_width} call={calls.apply} uses_ensure={uses_ensure} report_call={report_call}/> }}
    {% for out in outputs %}
    {{ out.name }}_store{{ vector_width }}(first / VECTOR_WIDTH, {{ out.name }}_words);
    {% endfor %}
}
