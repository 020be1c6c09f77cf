{# An update replaces its destination element with one store. #}
fn write_update(offset: u32, value: {{ indexed.dtype }}) {
    {{ indexed.name }}_store(offset, value);
}

var<workgroup> shared_slots: array<u32, STAGE_LEN>;

fn write_shared(slot: u32, value: {{ indexed.dtype }}) {
    shared_slots[slot] = {{ <encode tensor={indexed} value="value"/> }};
}
