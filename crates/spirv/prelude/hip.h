// The target layer for hipRTC. cuda.h says what each name is for.

#ifdef FERRULE_HIP

#define LIBM(name) ::name
#define ASSUME(condition) __builtin_assume(condition)
#define UNROLL(directive) _Pragma(directive)
#define ENTRY extern "C" __attribute__((global))
#define BOUNDED_ENTRY(items) ENTRY __attribute__((amdgpu_flat_work_group_size(1, items)))

extern __attribute__((shared, aligned(128))) char ferrule_local_memory[];
extern "C" DEVICE void __ockl_grid_sync();

namespace ferrule::target {

#if defined(__GFX8__) || defined(__GFX9__)
static_assert(SUB_GROUP_SIZE == 64, "this GPU's wavefronts have 64 lanes");
#elif defined(__HIP_DEVICE_COMPILE__)
static_assert(SUB_GROUP_SIZE == 32, "HIP runs this GPU with wavefronts of 32 lanes");
#endif
constexpr u32 MAX_GROUP_SIZE = 1024;
constexpr bool DIVISION_TRAPS = false;

using Lanes = IntegersOf<SUB_GROUP_SIZE / 8>::Unsigned;
constexpr Lanes ALL_LANES = ~Lanes(0);

FN void fence(u32 scope, bool) {
  if (scope == SYSTEM) __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "");
  else if (scope == ALL_GROUPS) __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent");
  else __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup");
}

#define SCOPED(name, ...)                                                                 \
  (scope == SYSTEM       ? name(__VA_ARGS__, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_SYSTEM) \
   : scope == ALL_GROUPS ? name(__VA_ARGS__, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)  \
                         : name(__VA_ARGS__, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP))
template <class T> FN T atomic_load(T *at, u32 scope) { return SCOPED(__hip_atomic_load, at); }
template <class T> FN void atomic_store(T *at, u32 scope, T value) { SCOPED(__hip_atomic_store, at, value); }
template <class T> FN T atomic_exchange(T *at, u32 scope, T value) { return SCOPED(__hip_atomic_exchange, at, value); }
template <class T> FN T atomic_cas(T *at, u32 scope, T old, T value) {
  SCOPED(__hip_atomic_compare_exchange_strong, at, &old, value, __ATOMIC_RELAXED);
  return old;
}
template <class T> FN T atomic_add(T *at, u32 scope, T value) { return SCOPED(__hip_atomic_fetch_add, at, value); }
template <class T> FN T atomic_min(T *at, u32 scope, T value) { return SCOPED(__hip_atomic_fetch_min, at, value); }
template <class T> FN T atomic_max(T *at, u32 scope, T value) { return SCOPED(__hip_atomic_fetch_max, at, value); }
template <class T> FN T atomic_and(T *at, u32 scope, T value) { return SCOPED(__hip_atomic_fetch_and, at, value); }
template <class T> FN T atomic_or(T *at, u32 scope, T value) { return SCOPED(__hip_atomic_fetch_or, at, value); }
template <class T> FN T atomic_xor(T *at, u32 scope, T value) { return SCOPED(__hip_atomic_fetch_xor, at, value); }
template <class T> constexpr bool HAS_FLOAT_ADD = true;

struct Thread {
  FN u32 thread_id(u32 axis) const { return __ockl_get_local_id(axis); }
  FN u32 block_size(u32 axis) const { return __ockl_get_local_size(axis); }
  FN u32 block_id(u32 axis) const { return __ockl_get_group_id(axis); }
  FN u32 grid_size(u32 axis) const { return __ockl_get_num_groups(axis); }

  FN u32 lane() const {
    u32 low = __builtin_amdgcn_mbcnt_lo(~0u, 0);
    return SUB_GROUP_SIZE == 32 ? low : __builtin_amdgcn_mbcnt_hi(~0u, low);
  }

  FN ptr local_argument(u32 offset) const { return ferrule_local_memory + offset; }

  template <u32 Offset, class T> FN ptr local_variable() const {
    __attribute__((shared)) T variable;
    return (ptr)&variable;
  }

  FN u64 *scratch() const {
    __attribute__((shared)) u64 words[32];
    return words;
  }

  FN bool is_local(ptr address) const { return __builtin_amdgcn_is_shared(address); }
  FN bool is_private(ptr address) const { return __builtin_amdgcn_is_private(address); }

  // A wavefront runs in lockstep, so the lanes that take part are always the active ones.
  FN Lanes active_lanes(u32) const { return ballot_of(ALL_LANES, true); }
  FN void reconverge(u32) const {}
  FN Lanes ballot_of(Lanes, bool vote) const { return __ballot(vote); }
  FN u32 shuffle_word(Lanes, u32 word, u32 from) const {
    return __builtin_amdgcn_ds_bpermute(from % SUB_GROUP_SIZE * 4, word);
  }

  FN void sub_group_barrier() const {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
  }

  FN void group_barrier() const { __syncthreads(); }

  FN void root_barrier() const {
    if (grid_size(0) * grid_size(1) * grid_size(2) == 1) __syncthreads();
    else __ockl_grid_sync();
  }

  FN u64 clock(u32 scope) const { return scope >= GROUP ? clock64() : wall_clock64(); }

  FN void fail(const char *why) const {
    printf("%s\n", why);
    __builtin_trap();
  }

  FN void fail_assert(ptr condition, ptr file, u32 line, ptr function) const {
    printf("%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n", file, line, function,
           block_id(0), block_id(1), block_id(2), thread_id(0), thread_id(1), thread_id(2), condition);
    __builtin_trap();
  }
};

FN ptr in_global_memory(ptr address) {
  ASSUME(!__builtin_amdgcn_is_shared(address) & !__builtin_amdgcn_is_private(address));
  return address;
}

FN u32 leading_zeros(u64 x) { return x ? __builtin_clzll(x) : 64; }
FN u32 leading_zeros(u32 x) { return x ? __builtin_clz(x) : 32; }
FN u32 count_ones(u64 x) { return __builtin_popcountll(x); }
FN u32 count_ones(u32 x) { return __builtin_popcount(x); }
FN u64 reverse_bits(u64 x) { return __builtin_bitreverse64(x); }
FN u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }

FN f32 widen_half(u16 bits) { return bit_cast<_Float16>(bits); }
FN u16 narrow_to_half(f32 value) { return bit_cast<u16>(_Float16(value)); }

template <class T> FN T strict_add(T a, T b) {
#pragma clang fp contract(off)
  return a + b;
}

template <class T> FN T strict_multiply(T a, T b) {
#pragma clang fp contract(off)
  return a * b;
}

FN f32 approximate_divide(f32 a, f32 b) { return a / b; }
FN f32 approximate_sqrt(f32 x) { return ::sqrtf(x); }
FN f32 native_sqrt_of_normal(f32 x) { return __builtin_amdgcn_sqrtf(x); }
FN f32 rsqrt_of_normal(f32 x) { return __builtin_amdgcn_rsqf(x); }

FN f32 multiply_add(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
FN f64 multiply_add(f64 a, f64 b, f64 c) { return __builtin_fma(a, b, c); }
FN f32 rsqrt(f32 x) { return ::rsqrtf(x); }
FN f64 rsqrt(f64 x) { return ::rsqrt(x); }
FN f32 sinpi(f32 x) { return ::sinpif(x); }
FN f64 sinpi(f64 x) { return ::sinpi(x); }
FN f32 cospi(f32 x) { return ::cospif(x); }
FN f64 cospi(f64 x) { return ::cospi(x); }
FN f32 exp10(f32 x) { return ::exp10f(x); }
FN f64 exp10(f64 x) { return ::exp10(x); }
FN f32 cbrt(f32 x) { return ::cbrtf(x); }
FN f64 cbrt(f64 x) { return ::cbrt(x); }

FN f32 native_sin(f32 x) { return __sinf(x); }
FN f32 native_cos(f32 x) { return __cosf(x); }
FN f32 native_log2(f32 x) { return __log2f(x); }
FN f32 native_divide(f32 a, f32 b) { return a * __builtin_amdgcn_rcpf(b); }
FN f32 native_exp2(f32 x) { return ::exp2f(x); }

} // namespace ferrule::target

#endif
