{# Assigns segments to threads, in workgroups of `options.workgroup_size`. #}

// One thread's work: its share of the elements `begin..end` of `width` adjacent segments.
struct Partition {
    // The index of the first segment.
    segment: u32,
    width: u32,
    // The offset of that segment's first element.
    start: u32,
    // The index of this thread among those that share the segment.
    rank: u32,
    // The index of this workgroup among those that share the segment.
    split: u32,
    begin: u32,
    end: u32,
    // The difference in thread index between consecutive ranks.
    thread_stride: u32,
}

// Consecutive threads go across the segments, `width` columns apart. If `width` is 0, they go along a segment.
fn get_partition(group: u32, thread: u32, width: u32) -> Partition {
    let segments = params.segments;
    let slot_count = {{ options.workgroup_size }} >> segments.thread_bits;
    let block = divide(group, segments.split_count);
    let split = group - block * segments.split_count.value;
    let segment = block * slot_count + (thread >> segments.thread_bits);
    var work = Partition(segment, 1u, segment * segments.len, thread & ((1u << segments.thread_bits) - 1u), split, split * segments.split_len, 0u, 1u);
    if width > 0u {
        let column_group = block * slot_count + (thread & (slot_count - 1u));
        let outer = divide(column_group, segments.column_group_count);
        let column = (column_group - outer * segments.column_group_count.value) * width;
        work.segment = outer * segments.inner.value + column;
        work.width = min(segments.inner.value - column, width);
        work.start = outer * segments.inner.value * segments.len + column;
        work.rank = thread >> firstTrailingBit(slot_count);
        work.thread_stride = slot_count;
    }
    let has_work = work.segment < segments.count;
    work.width *= u32(has_work);
    work.end = select(work.begin, min(work.begin + segments.split_len, segments.len), has_work);
    return work;
}
