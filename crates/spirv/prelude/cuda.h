// The target layer for NVRTC. hip.h and host.h define the same names.

#ifdef FERRULE_CUDA

#define LIBM(name) ::name
#define ASSUME(condition) __builtin_assume(condition)
#define UNROLL(directive) _Pragma(directive)
#define ENTRY extern "C" __global__
#define BOUNDED_ENTRY(items) ENTRY __launch_bounds__(items)

extern __shared__ __align__(128) char ferrule_local_memory[];

namespace ferrule::target {

static_assert(SUB_GROUP_SIZE == 32, "a warp has 32 lanes");
constexpr u32 MAX_GROUP_SIZE = 1024;
constexpr bool DIVISION_TRAPS = false;

// A set of a sub-group's lanes. Lanes that a partial warp lacks count as exited, so `ALL_LANES` suits it too.
using Lanes = u32;
constexpr Lanes ALL_LANES = ~0u;

FN void fence(u32 scope, bool sequential) {
#if __CUDA_ARCH__ >= 700
  if (!sequential) {
    if (scope == SYSTEM) asm volatile("fence.acq_rel.sys;" ::: "memory");
    else if (scope == ALL_GROUPS) asm volatile("fence.acq_rel.gpu;" ::: "memory");
    else asm volatile("fence.acq_rel.cta;" ::: "memory");
    return;
  }
#endif
  if (scope == SYSTEM) __threadfence_system();
  else if (scope == ALL_GROUPS) __threadfence();
  else __threadfence_block();
}

// Relaxed atomics. NVRTC finds the address space for its own functions, which it cannot do for inline PTX.
#if __CUDA_ARCH__ >= 600
#define SCOPED(name, ...) \
  (scope == SYSTEM ? name##_system(__VA_ARGS__) : scope == ALL_GROUPS ? name(__VA_ARGS__) : name##_block(__VA_ARGS__))
#else
#define SCOPED(name, ...) name(__VA_ARGS__)
#endif
template <class T> FN T atomic_load(T *at, u32) { return *(volatile T *)at; }
template <class T> FN void atomic_store(T *at, u32, T value) { *(volatile T *)at = value; }
template <class T> FN T atomic_exchange(T *at, u32 scope, T value) { return SCOPED(atomicExch, at, value); }
template <class T> FN T atomic_cas(T *at, u32 scope, T old, T value) { return SCOPED(atomicCAS, at, old, value); }
template <class T> FN T atomic_add(T *at, u32 scope, T value) { return SCOPED(atomicAdd, at, value); }
template <class T> FN T atomic_min(T *at, u32 scope, T value) { return SCOPED(atomicMin, at, value); }
template <class T> FN T atomic_max(T *at, u32 scope, T value) { return SCOPED(atomicMax, at, value); }
template <class T> FN T atomic_and(T *at, u32 scope, T value) { return SCOPED(atomicAnd, at, value); }
template <class T> FN T atomic_or(T *at, u32 scope, T value) { return SCOPED(atomicOr, at, value); }
template <class T> FN T atomic_xor(T *at, u32 scope, T value) { return SCOPED(atomicXor, at, value); }
template <class T> constexpr bool HAS_FLOAT_ADD = sizeof(T) == 4 || __CUDA_ARCH__ >= 600;

// What the hardware knows of the running work-item.
struct Thread {
  FN u32 thread_id(u32 axis) const { return axis == 0 ? threadIdx.x : axis == 1 ? threadIdx.y : threadIdx.z; }
  FN u32 block_size(u32 axis) const { return axis == 0 ? blockDim.x : axis == 1 ? blockDim.y : blockDim.z; }
  FN u32 block_id(u32 axis) const { return axis == 0 ? blockIdx.x : axis == 1 ? blockIdx.y : blockIdx.z; }
  FN u32 grid_size(u32 axis) const { return axis == 0 ? gridDim.x : axis == 1 ? gridDim.y : gridDim.z; }

  FN u32 lane() const {
    u32 lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    ASSUME(lane < 32);
    return lane;
  }

  FN ptr local_argument(u32 offset) const { return ferrule_local_memory + offset; }

  template <u32 Offset, class T> FN ptr local_variable() const {
    __shared__ T variable;
    return (ptr)&variable;
  }

  // A word for each sub-group of the group.
  FN u64 *scratch() const {
    __shared__ u64 words[32];
    return words;
  }

  FN bool is_local(ptr address) const { return __isShared(address); }
  FN bool is_private(ptr address) const { return __isLocal(address); }

  FN Lanes active_lanes(u32) const { return __activemask(); }
  FN void reconverge(u32) const {}
  FN Lanes ballot_of(Lanes lanes, bool vote) const { return __ballot_sync(lanes, vote); }
  FN u32 shuffle_word(Lanes lanes, u32 word, u32 from) const { return __shfl_sync(lanes, word, from); }
  FN void sub_group_barrier() const { __syncwarp(); }
  FN void group_barrier() const { __syncthreads(); }

  // The driver gives a cooperative launch a counter, whose top bit flips when the last group arrives.
  FN void root_barrier() const {
    u32 groups = gridDim.x * gridDim.y * gridDim.z;
    __syncthreads();
    if (groups > 1 && (threadIdx.x | threadIdx.y | threadIdx.z) == 0) {
      u32 high, low;
      asm("mov.u32 %0, %%envreg1; mov.u32 %1, %%envreg2;" : "=r"(high), "=r"(low));
      if ((high | low) == 0) fail("a root-group barrier needs a cooperative launch");
      u32 *counter = (u32 *)(u64(high) << 32 | low) + 1;
      bool first = (blockIdx.x | blockIdx.y | blockIdx.z) == 0;
      __threadfence();
      u32 before = atomicAdd(counter, first ? 0x80000000u - (groups - 1) : 1u);
      while (((before ^ *(volatile u32 *)counter) >> 31) == 0) {}
      __threadfence();
    }
    __syncthreads();
  }

  FN u64 clock(u32 scope) const {
    if (scope >= GROUP) return clock64();
    u64 time;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
  }

  FN void fail(const char *why) const { __assertfail(why, "kernel", 0, "", 1); }
  FN void fail_assert(ptr condition, ptr file, u32 line, ptr function) const {
    __assertfail(condition, file, line, function, 1);
  }
};

// Tells NVRTC what it cannot see of a pointer that came out of memory.
FN ptr in_global_memory(ptr address) {
  ASSUME(__isGlobal(address));
  return address;
}

FN u32 leading_zeros(u64 x) { return __clzll(x); }
FN u32 leading_zeros(u32 x) { return __clz(x); }
FN u32 count_ones(u64 x) { return __popcll(x); }
FN u32 count_ones(u32 x) { return __popc(x); }
FN u64 reverse_bits(u64 x) { return __brevll(x); }
FN u64 multiply_high(u64 a, u64 b) { return __umul64hi(a, b); }

FN f32 widen_half(u16 bits) {
  f32 value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

FN u16 narrow_to_half(f32 value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

// These are never fused with a neighbour.
FN f32 strict_add(f32 a, f32 b) { return __fadd_rn(a, b); }
FN f64 strict_add(f64 a, f64 b) { return __dadd_rn(a, b); }
FN f32 strict_multiply(f32 a, f32 b) { return __fmul_rn(a, b); }
FN f64 strict_multiply(f64 a, f64 b) { return __dmul_rn(a, b); }

// Within 2 ulp over the whole range, subnormal numbers included.
FN f32 approximate_divide(f32 a, f32 b) {
  f32 quotient;
  asm("div.full.f32 %0, %1, %2;" : "=f"(quotient) : "f"(a), "f"(b));
  return quotient;
}

FN f32 approximate_sqrt(f32 x) {
  f32 root;
  asm("sqrt.approx.f32 %0, %1;" : "=f"(root) : "f"(x));
  return root;
}

// These two may take a subnormal operand for zero.
FN f32 native_sqrt_of_normal(f32 x) {
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

FN f32 rsqrt_of_normal(f32 x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

template <class T> FN T multiply_add(T a, T b, T c) { return ::fma(a, b, c); }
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
FN f32 native_divide(f32 a, f32 b) { return __fdividef(a, b); }
FN f32 native_exp2(f32 x) { return ::exp2f(x); }

} // namespace ferrule::target

#endif
