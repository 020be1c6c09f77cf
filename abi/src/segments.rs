//! A dense tensor as `[outer, segment_len, inner]`. A segment is one 1-D slice along the middle dim.

use crate::params::{Divisor, params_struct};

params_struct! {
    /// The segments of a tensor, and their partition among workgroups and threads.
    Segments {
        /// The stride between the elements of a segment, which is the number of segments that are side by side.
        pub inner: Divisor,
        /// The number of workgroups that share each segment.
        pub split_count: Divisor,
        /// `inner`, divided by the number of adjacent segments of one thread and rounded up.
        pub column_group_count: Divisor,
        /// The number of segments, `outer * inner`.
        pub count: u32,
        /// The number of elements of a segment.
        pub len: u32,
        /// `log2` of the number of threads of one workgroup that share a segment.
        pub thread_bits: u32,
        /// The number of elements of a segment that one workgroup takes.
        pub split_len: u32,
    }
}
