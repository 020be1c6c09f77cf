// Helpers for translated kernels. A file includes only those it uses. A marker line names each helper.

//: u8
using u8 = unsigned char;
//: u16
using u16 = unsigned short;
//: u32
using u32 = unsigned int;
//: i32
using i32 = int;
//: u64
using u64 = unsigned long long;
//: i64
using i64 = long long;
//: f32
using f32 = float;
//: f64
using f64 = double;

//: MIN_BLOCKS_PER_SM
// Limits registers per thread for full occupancy on SMs that run 2,048 threads.
#define MIN_BLOCKS_PER_SM (__CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000 ? 2 : 1)

//: OFFSET_OF
#define OFFSET_OF(Struct, member) (u64)__INTADDR__(&((Struct*)0)->member)

//: clamp_index
INLINE u32 clamp_index(u32 index, u64 len) {
#ifdef CHECKED
    return index < len ? index : u32(len - 1);
#else
    return index;
#endif
}

//: array
template <class T, u32 N, u32 ALIGN = alignof(T)> struct alignas(ALIGN) array {
    T items[N];
    INLINE T& operator[](u32 i) { return items[clamp_index(i, N)]; }
    INLINE const T& operator[](u32 i) const { return items[clamp_index(i, N)]; }
};

//: vec
template <class T, u32 N> using vec = array<T, N, sizeof(T) * (N == 3 ? 1 : N)>;

//: vec2u
using vec2u = vec<u32, 2>;
//: vec3u
using vec3u = vec<u32, 3>;
//: vec4u
using vec4u = vec<u32, 4>;

//: slice
template <class T> struct slice {
    T* data;
    u64 size;
    INLINE slice(const void* start, u64 bytes) : data((T*)start), size(bytes) {}
    template <class U> INLINE U& at(u32 i) const { return ((U*)data)[clamp_index(i, size / sizeof(U))]; }
    INLINE T& operator[](u32 i) const { return at<T>(i); }
    INLINE u32 len() const { return u32(size / sizeof(T)); }
};

//: get_list_tensor
// Decodes a tensor list entry: address and size.
INLINE slice<const u8> get_list_tensor(vec<u32, 4> entry) {
    const void* start = (const void*)(u64(entry[1]) << 32 | entry[0]);
    __builtin_assume(__isGlobal(start));
    return {start, u64(entry[3]) << 32 | entry[2]};
}

//: get_dynamic_shared
INLINE void* get_dynamic_shared() {
    extern __shared__ __align__(16) u8 dynamic_shared[];
    return dynamic_shared;
}

//: get_dynamic_shared_size
INLINE u32 get_dynamic_shared_size() {
    u32 size;
    asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(size));
    return size;
}

//: wait_for_prior_grid
// This kernel may start before the previous kernel has finished.
INLINE void wait_for_prior_grid() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

//: zero_if_checked
INLINE void zero_if_checked(void* start, u32 size) {
#ifdef CHECKED
    for (u32 i = threadIdx.x; i < size; i += blockDim.x) ((u8*)start)[i] = 0;
    __syncthreads();
#endif
}

//: bitcast
template <class To, class From> INLINE To bitcast(From from) {
    To to;
    ::memcpy(&to, &from, sizeof(To));
    return to;
}

//: is_invalid_divisor
template <class T> INLINE bool is_invalid_divisor(T a, T b) {
    return b == 0 || (T(-1) < T(1) && b == T(-1) && a == T(1ull << (8 * sizeof(T) - 1)));
}

//: safe_divide
template <class T> INLINE T safe_divide(T a, T b) { return a / (is_invalid_divisor(a, b) ? T(1) : b); }

//: safe_modulo
template <class T> INLINE T safe_modulo(T a, T b) { return a % (is_invalid_divisor(a, b) ? T(1) : b); }

//: wrapping_abs
template <class T> INLINE T wrapping_abs(T x) { return x > 0 ? x : T(-u64(x)); }

//: clamp
template <class T> INLINE T clamp(T x, T low, T high) { return ::min(::max(x, low), high); }

//: saturate_unit
template <class T> INLINE T saturate_unit(T x) { return clamp(x, T(0), T(1)); }

//: signum
template <class T> INLINE T signum(T x) { return T(x > 0) - T(x < 0); }

//: step
template <class T> INLINE T step(T edge, T x) { return T(edge <= x); }

//: mix
template <class T> INLINE T mix(T a, T b, T t) { return a * (T(1) - t) + b * t; }

//: fract
template <class T> INLINE T fract(T x) { return x - ::floor(x); }

//: count_ones
template <class T> INLINE T count_ones(T x) { return __popc(x); }

//: leading_zeros
template <class T> INLINE T leading_zeros(T x) { return __clz(x); }

//: trailing_zeros
template <class T> INLINE T trailing_zeros(T x) { return __clz(__brev(x)); }

//: first_leading_bit
template <class T> INLINE T first_leading_bit(T x) { return 31 - __clz(T(-1) < T(1) && i32(x) < 0 ? ~x : x); }

//: first_trailing_bit
template <class T> INLINE T first_trailing_bit(T x) { return __ffs(x) - 1; }

//: reverse_bits
template <class T> INLINE T reverse_bits(T x) { return __brev(x); }

//: extract_bits
template <class T> INLINE T extract_bits(T x, u32 offset, u32 count) {
    offset = ::min(offset, 32u);
    count = ::min(count, 32u - offset);
    return count == 0u ? 0 : T(u32(x) << (32u - offset - count)) >> (32u - count);
}

//: insert_bits
template <class T> INLINE T insert_bits(T x, T bits, u32 offset, u32 count) {
    offset = ::min(offset, 32u);
    const u32 mask = u32(((1ull << ::min(count, 32u)) - 1ull) << offset);
    return (x & ~mask) | (u32(u64(u32(bits)) << offset) & mask);
}

//: relaxed_load
template <class T> INLINE T relaxed_load(T& target) { return *(volatile T*)&target; }

//: relaxed_store
template <class T> INLINE void relaxed_store(T& target, T value) { *(volatile T*)&target = value; }

//: compare_exchange
template <class Result, class T> INLINE Result compare_exchange(T& target, T expected, T value) {
    const T old = atomicCAS(&target, expected, value);
    return {old, old == expected};
}

//: atomic_subtract
INLINE i32 atomic_subtract(i32& target, i32 value) { return ::atomicSub(&target, value); }
template <class T> INLINE T atomic_subtract(T& target, T value) { return atomicAdd(&target, -value); }

//: Sum
struct Sum {
    static INLINE i32 combine(i32 a, i32 b) { return i32(u32(a) + u32(b)); }
    static INLINE i64 combine(i64 a, i64 b) { return i64(u64(a) + u64(b)); }
    template <class T> static INLINE T combine(T a, T b) { return a + b; }
#if __CUDA_ARCH__ >= 800
    template <class T> static INLINE T reduce_warp(T x) { return __reduce_add_sync(~0u, x); }
#endif
};

//: Product
struct Product {
    static INLINE i32 combine(i32 a, i32 b) { return i32(u32(a) * u32(b)); }
    static INLINE i64 combine(i64 a, i64 b) { return i64(u64(a) * u64(b)); }
    template <class T> static INLINE T combine(T a, T b) { return a * b; }
};

//: Min
struct Min {
    template <class T> static INLINE T combine(T a, T b) { return ::min(a, b); }
#if __CUDA_ARCH__ >= 800
    template <class T> static INLINE T reduce_warp(T x) { return __reduce_min_sync(~0u, x); }
#endif
};

//: Max
struct Max {
    template <class T> static INLINE T combine(T a, T b) { return ::max(a, b); }
#if __CUDA_ARCH__ >= 800
    template <class T> static INLINE T reduce_warp(T x) { return __reduce_max_sync(~0u, x); }
#endif
};

//: BitAnd
struct BitAnd {
    template <class T> static INLINE T combine(T a, T b) { return a & b; }
#if __CUDA_ARCH__ >= 800
    template <class T> static INLINE T reduce_warp(T x) { return __reduce_and_sync(~0u, x); }
#endif
};

//: BitOr
struct BitOr {
    template <class T> static INLINE T combine(T a, T b) { return a | b; }
#if __CUDA_ARCH__ >= 800
    template <class T> static INLINE T reduce_warp(T x) { return __reduce_or_sync(~0u, x); }
#endif
};

//: BitXor
struct BitXor {
    template <class T> static INLINE T combine(T a, T b) { return a ^ b; }
#if __CUDA_ARCH__ >= 800
    template <class T> static INLINE T reduce_warp(T x) { return __reduce_xor_sync(~0u, x); }
#endif
};

//: warp_reduce
template <class Op, class T> INLINE T warp_reduce(T x) {
    #pragma unroll
    for (u32 distance = 16u; distance > 0u; distance /= 2u) x = Op::combine(x, __shfl_xor_sync(~0u, x, distance));
    return x;
}

//: warp_reduce_int32
template <class Op, class T> INLINE T warp_reduce_int32(T x) {
#if __CUDA_ARCH__ >= 800
    return Op::reduce_warp(x);
#else
    return warp_reduce<Op>(x);
#endif
}

//: warp_inclusive_scan
template <class Op, class T> INLINE T warp_inclusive_scan(T x) {
    #pragma unroll
    for (u32 distance = 1u; distance < 32u; distance *= 2u) {
        const T prefix = __shfl_up_sync(~0u, x, distance);
        if (threadIdx.x % 32u >= distance) x = Op::combine(prefix, x);
    }
    return x;
}

//: warp_exclusive_scan
template <class Op, class T> INLINE T warp_exclusive_scan(T x, i32 identity) {
    const T prefix = __shfl_up_sync(~0u, warp_inclusive_scan<Op>(x), 1u);
    return threadIdx.x % 32u == 0u ? T(identity) : prefix;
}
