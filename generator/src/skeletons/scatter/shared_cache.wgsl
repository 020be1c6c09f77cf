{# Shared memory holds three arrays of `cache_slot_count` entries: values, the destination offsets that own them, and counts. #}

// Each cached element has 2^n replicas, so that adjacent threads do not contend for a few slots.
fn get_replica_bits() -> u32 {
    return firstTrailingBit(params.cache_slot_count) - firstTrailingBit(params.cache_capacity);
}

// An update whose slot belongs to another element goes straight to device memory.
fn write_cached(update: Update, thread: u32) {
    let slot_count = params.cache_slot_count;
    let hash = update.offset + (update.offset >> firstTrailingBit(params.cache_capacity)) * 0x9e3779b1u;
    let slot = ((hash << get_replica_bits()) | (thread & ((1u << get_replica_bits()) - 1u))) & (slot_count - 1u);
    var owner = u32(atomicLoad(&shared_slots[slot_count + slot]));
    if owner == INVALID_OFFSET {
        let result = atomicCompareExchangeWeak(&shared_slots[slot_count + slot], AtomicBits(INVALID_OFFSET), AtomicBits(update.offset));
        owner = select(u32(result.old_value), update.offset, result.exchanged);
    }
    if owner != update.offset {
        write_counted(update, 1u);
        return;
    }
    write_shared(slot, update.value);
    {% if options.counts_exactly %}
    if params.counts_updates != 0u {
        atomicAdd(&shared_slots[2u * slot_count + slot], AtomicBits(1u));
    }
    {% endif %}
}

{{ <skeleton_entry_point entry={entry} threads="STAGE_THREADS"/> }}
    let begin = group * params.lookup.positions_per_workgroup;
    if begin >= params.space.len {
        return;
    }
    let slot_count = params.cache_slot_count;
    let is_counting = {{ "params.counts_updates != 0u" if options.counts_exactly else "false" }};
    for (var slot = thread; slot < slot_count; slot += STAGE_THREADS) {
        atomicStore(&shared_slots[slot], get_identity_bits());
        atomicStore(&shared_slots[slot_count + slot], AtomicBits(INVALID_OFFSET));
        if is_counting {
            atomicStore(&shared_slots[2u * slot_count + slot], AtomicBits(0u));
        }
    }
    workgroupBarrier();
    {{ <for_each_update statement="write_cached(update, thread);"/> }}
    workgroupBarrier();
    // Flushes the cache, merging the replicas that have the same owner.
    let replica_count = 1u << get_replica_bits();
    for (var bucket = thread; bucket < params.cache_capacity; bucket += STAGE_THREADS) {
        var merged = Update(INVALID_OFFSET, decode_atomic(get_identity_bits()));
        var merged_count = 0u;
        for (var replica = 0u; replica < replica_count; replica++) {
            let slot = bucket * replica_count + ((replica + bucket) & (replica_count - 1u));
            let cached = Update(u32(atomicLoad(&shared_slots[slot_count + slot])), decode_atomic(atomicLoad(&shared_slots[slot])));
            let cached_count = u32(atomicLoad(&shared_slots[select(slot, 2u * slot_count + slot, is_counting)]));
            if cached.offset == INVALID_OFFSET {
                continue;
            } else if merged.offset == INVALID_OFFSET || merged.offset == cached.offset {
                merged = Update(cached.offset, decode_atomic(combine_bits(encode_atomic(merged.value), cached.value)));
                merged_count += cached_count;
            } else {
                write_counted(cached, cached_count);
            }
        }
        if merged.offset != INVALID_OFFSET {
            write_counted(merged, merged_count);
        }
    }
    {{ report_call }}
}
