{# The spec has no axes, so the cursor has the whole offset. #}
fn find_offset(element: Element) -> u32 {
    return element.{{ indexed.name }};
}
