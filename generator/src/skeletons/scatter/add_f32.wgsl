{% set atomics = indexed.name ~ "_atomics" %}
@group(0) @binding({{ indexed.binding }}) var<storage, read_write> {{ atomics }}: array<atomic<f32>>;

fn write_update(offset: u32, update: {{ indexed.dtype }}) {
    atomicAdd(&{{ atomics }}[offset], update);
}

//cuda: #if __CUDA_ARCH__ >= 900
//cuda: asm volatile("red.global.add.v4.f32 [%0], { %1, %2, %3, %4 };" ::
//cuda:     "l"(__cvta_generic_to_global(&{{ atomics }}.at<vec<f32, 4>>(i))),
//cuda:     "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]) : "memory");
//cuda: #else
//cuda: for (u32 k = 0u; k < 4u; k++) atomicAdd(&{{ atomics }}[4u * i + k], values[k]);
//cuda: #endif
fn add_vector(i: u32, values: array<f32, 4>) {
    for (var k = 0u; k < 4u; k++) {
        write_update(4u * i + k, values[k]);
    }
}
