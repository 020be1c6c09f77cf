{# Replaces `compute.wgsl` for one output of 16-byte vectors, which some entry points store in their own way. #}
{% set out = outputs[0] %}

fn compute_vector(first: u32, batch: Batch) -> array<u32, 4> {
    {{ <map_batch outputs={outputs} width={vector_width} call={calls.apply} uses_ensure={uses_ensure} report_call={report_call}/> }}
    return {{ out.name }}_words;
}

fn write_outputs(first: u32, batch: Batch) {
    {{ out.name }}_store{{ vector_width }}(first / VECTOR_WIDTH, compute_vector(first, batch));
}
