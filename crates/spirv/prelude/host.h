// The target layer for g++ and clang++. cuda.h says what each name is for.
// It includes no system header, as reading those would take longer than most kernels do.

#ifdef FERRULE_HOST

#define LIBM(name) __builtin_##name
#define ASSUME(condition) ((condition) ? void() : __builtin_unreachable())
#define UNROLL(directive)
#define ENTRY extern "C" __attribute__((visibility("default")))

extern "C" {
int printf(const char *, ...);
int snprintf(char *, decltype(sizeof 0), const char *, ...) noexcept;
int _setjmp(void *) noexcept __attribute__((returns_twice));
void _longjmp(void *, int) noexcept __attribute__((noreturn));
int clock_gettime(int, long *) noexcept;
float exp10f(float) noexcept;
double exp10(double) noexcept;
void sincosf(float, float *, float *) noexcept;
void sincos(double, double *, double *) noexcept;
}

namespace ferrule::target {

constexpr u32 MAX_GROUP_SIZE = 4096;
constexpr bool DIVISION_TRAPS = true;

using Lanes = u64;
constexpr Lanes ALL_LANES = ~0ull;

// What follows mirrors host/abi.rs in the jit crate.

// Of a sub-group's waiting items, those of the lowest rank go on first. The ranks between these are places
// in the kernel's text, so that lanes which fell behind catch up with the rest.
enum Rank : u32 { SAME_LANES = 0, WHOLE_SUB_GROUP = ~2u, WHOLE_GROUP = ~1u, WHOLE_LAUNCH = ~0u };
enum Status : u32 { DONE, ASSERTED, TRAPPED };
constexpr u32 MESSAGE_SIZE = 1024;

struct Group {
  void *const *parameters;
  u32 id[3], grid[3], size[3];
  ptr local_memory;
  u64 local_size;
  u32 *exchange;
  u64 *scratch;
  char *message;
  Lanes (*wait)(void *fibre, u32 rank);
};

FN void fence(u32 scope, bool sequential) {
  // One thread runs all the items of a group.
  if (scope >= GROUP) __atomic_signal_fence(__ATOMIC_SEQ_CST);
  else if (sequential) __atomic_thread_fence(__ATOMIC_SEQ_CST);
  else __atomic_thread_fence(__ATOMIC_ACQ_REL);
}

template <class T> FN T atomic_load(T *at, u32) { return __atomic_load_n(at, __ATOMIC_RELAXED); }
template <class T> FN void atomic_store(T *at, u32, T value) { __atomic_store_n(at, value, __ATOMIC_RELAXED); }
template <class T> FN T atomic_exchange(T *at, u32, T value) { return __atomic_exchange_n(at, value, __ATOMIC_RELAXED); }
template <class T> FN T atomic_cas(T *at, u32, T old, T value) {
  __atomic_compare_exchange_n(at, &old, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return old;
}
template <class T> FN T atomic_add(T *at, u32, T value) { return __atomic_fetch_add(at, value, __ATOMIC_RELAXED); }
template <class T> FN T atomic_and(T *at, u32, T value) { return __atomic_fetch_and(at, value, __ATOMIC_RELAXED); }
template <class T> FN T atomic_or(T *at, u32, T value) { return __atomic_fetch_or(at, value, __ATOMIC_RELAXED); }
template <class T> FN T atomic_xor(T *at, u32, T value) { return __atomic_fetch_xor(at, value, __ATOMIC_RELAXED); }
template <class T> FN T atomic_min(T *at, u32 scope, T value) {
  T old = atomic_load(at, scope);
  while (value < old && !__atomic_compare_exchange_n(at, &old, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
  return old;
}
template <class T> FN T atomic_max(T *at, u32 scope, T value) {
  T old = atomic_load(at, scope);
  while (value > old && !__atomic_compare_exchange_n(at, &old, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {}
  return old;
}
template <class T> constexpr bool HAS_FLOAT_ADD = false;

// Where a failing item jumps to. It lies on the item's stack, above all of its private memory.
struct Exit {
  alignas(16) char registers[512];
};

struct Thread {
  Group group;
  void *fibre;
  Exit *exit;
  u32 id[3], index;

  FN u32 thread_id(u32 axis) const { return id[axis]; }
  FN u32 block_size(u32 axis) const { return group.size[axis]; }
  FN u32 block_id(u32 axis) const { return group.id[axis]; }
  FN u32 grid_size(u32 axis) const { return group.grid[axis]; }
  FN u32 lane() const { return index % SUB_GROUP_SIZE; }

  FN ptr local_argument(u32 offset) const { return group.local_memory + LOCAL_BYTES + offset; }
  template <u32 Offset, class T> FN ptr local_variable() const { return group.local_memory + Offset; }
  FN u64 *scratch() const { return group.scratch; }

  FN bool is_local(ptr address) const { return u64(address) - u64(group.local_memory) < group.local_size; }
  __attribute__((noinline)) bool is_private(ptr address) const {
    return u64(__builtin_frame_address(0)) <= u64(address) && u64(address) < u64(exit);
  }

  FN Lanes wait_for_lanes(u32 rank) const { return SUB_GROUP_SIZE == 1 ? 1 : group.wait(fibre, rank); }
  FN Lanes active_lanes(u32 place) const { return wait_for_lanes(place); }
  FN void reconverge(u32 place) const { wait_for_lanes(place); }

  // Publishes a word, and lets `read` see the words of the other lanes before any of them changes.
  template <class Read> FN auto exchange(Lanes lanes, u32 word, Read read) const {
    group.exchange[index] = word;
    Lanes present = wait_for_lanes(lanes == ALL_LANES ? WHOLE_SUB_GROUP : SAME_LANES);
    auto result = read(group.exchange + (index - lane()), present);
    wait_for_lanes(SAME_LANES);
    return result;
  }

  Lanes ballot_of(Lanes lanes, bool vote) const {
    return exchange(lanes, vote, [](u32 *votes, Lanes present) {
      Lanes ballot = 0;
      for (u32 lane = 0; lane < SUB_GROUP_SIZE; lane++) ballot |= Lanes(votes[lane] & 1) << lane;
      return ballot & present;
    });
  }

  u32 shuffle_word(Lanes lanes, u32 word, u32 from) const {
    return exchange(lanes, word, [=](u32 *words, Lanes) { return words[from % SUB_GROUP_SIZE]; });
  }

  FN void sub_group_barrier() const { wait_for_lanes(WHOLE_SUB_GROUP); }
  FN void group_barrier() const { group.wait(fibre, WHOLE_GROUP); }
  FN void root_barrier() const { group.wait(fibre, WHOLE_LAUNCH); }

  FN u64 clock(u32) const {
    long time[2];
    clock_gettime(/* CLOCK_MONOTONIC */ 1, time);
    return time[0] * 1000000000ull + time[1];
  }

  FN void fail(const char *why) const {
    snprintf(group.message, MESSAGE_SIZE, "%s", why);
    _longjmp(exit, TRAPPED);
  }

  FN void fail_assert(ptr condition, ptr file, u32 line, ptr function) const {
    snprintf(group.message, MESSAGE_SIZE, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.",
             file, line, function, group.id[0], group.id[1], group.id[2], id[0], id[1], id[2], condition);
    _longjmp(exit, ASSERTED);
  }
};

// What a compiled kernel exports under its entry's name.
struct Descriptor {
  u32 (*run)(const Group *, void *fibre, u32 index);
  const u32 *parameter_sizes;
  u64 private_bytes;
  u32 parameter_count, sub_group_size, local_bytes;
  bool synchronizes, uses_root_barrier;
};

template <auto Start> struct Entry;
template <class... Parameters, void (*Start)(const Thread &, Parameters...)> struct Entry<Start> {
  static constexpr u32 SIZES[] = {sizeof(Parameters)...};

  // Runs one item on its fibre, or all of the group's items in turn if there is no fibre.
  static FN void run_items(Thread thread, Parameters... parameters) {
    const u32 width = thread.block_size(0), height = thread.block_size(1), depth = thread.block_size(2);
    if constexpr (SYNCHRONIZES) {
      u32 row = thread.index / width;
      thread.id[0] = thread.index % width, thread.id[1] = row % height, thread.id[2] = row / height;
      Start(thread, parameters...);
    } else {
      for (u32 z = 0; z < depth; z++)
        for (u32 y = 0; y < height; y++)
          for (u32 x = 0; x < width; x++, thread.index++) {
            thread.id[0] = x, thread.id[1] = y, thread.id[2] = z;
            Start(thread, parameters...);
          }
    }
  }

  template <u32... Indices> __attribute__((noinline)) static void unpack(const Thread &thread) {
    if constexpr (sizeof...(Indices) < sizeof...(Parameters)) unpack<Indices..., sizeof...(Indices)>(thread);
    else run_items(thread, *(Parameters *)thread.group.parameters[Indices]...);
  }

  static u32 run(const Group *group, void *fibre, u32 index) {
    Exit exit;
    switch (_setjmp(&exit)) {
    case DONE: return unpack<>({*group, fibre, &exit, {}, index}), DONE;
    case ASSERTED: return ASSERTED;
    default: return TRAPPED;
    }
  }

  static constexpr Descriptor describe(u64 private_bytes, bool uses_root_barrier) {
    return {run, SIZES, private_bytes, sizeof...(Parameters), SUB_GROUP_SIZE, LOCAL_BYTES, SYNCHRONIZES, uses_root_barrier};
  }
};

FN ptr in_global_memory(ptr address) { return address; }

FN u32 leading_zeros(u64 x) { return x ? __builtin_clzll(x) : 64; }
FN u32 leading_zeros(u32 x) { return x ? __builtin_clz(x) : 32; }
FN u32 count_ones(u64 x) { return __builtin_popcountll(x); }
FN u32 count_ones(u32 x) { return __builtin_popcount(x); }
FN u64 multiply_high(u64 a, u64 b) { return (unsigned __int128)a * b >> 64; }
FN u64 reverse_bits(u64 x) {
  x = (x >> 1 & 0x5555555555555555) | (x & 0x5555555555555555) << 1;
  x = (x >> 2 & 0x3333333333333333) | (x & 0x3333333333333333) << 2;
  return __builtin_bswap64((x >> 4 & 0x0f0f0f0f0f0f0f0f) | (x & 0x0f0f0f0f0f0f0f0f) << 4);
}

inline f32 widen_half(u16 bits) {
  u32 sign = u32(bits & 0x8000) << 16, rest = u32(bits & 0x7fff) << 13;
  if (rest >= 0x7c00 << 13) return bit_cast<f32>(sign | 0x7f800000 | rest);
  return bit_cast<f32>(sign | (bits & 0x7c00 ? rest + (112 << 23) : bits_of((bits & 0x3ff) * 0x1p-24f)));
}

inline u16 narrow_to_half(f32 value) {
  u32 sign = bits_of(value) >> 16 & 0x8000, rest = bits_of(value) & 0x7fffffff;
  if (rest > 0x7f800000) return sign | 0x7e00 | (rest >> 13 & 0x1ff);
  if (rest >= bits_of(65520.f)) return sign | 0x7c00;
  // The last place of 0.5f is that of a subnormal half, so this sum rounds at the right bit.
  if (rest < bits_of(0x1p-14f)) return sign | (bits_of(bit_cast<f32>(rest) + 0.5f) & 0x7ff);
  return sign | (rest - (112 << 23) + 0xfff + (rest >> 13 & 1)) >> 13;
}

// The host's flags turn contraction off.
template <class T> FN T strict_add(T a, T b) { return a + b; }
template <class T> FN T strict_multiply(T a, T b) { return a * b; }
FN f32 approximate_divide(f32 a, f32 b) { return a / b; }
FN f32 approximate_sqrt(f32 x) { return __builtin_sqrtf(x); }
FN f32 native_sqrt_of_normal(f32 x) { return __builtin_sqrtf(x); }
FN f32 rsqrt_of_normal(f32 x) { return 1 / __builtin_sqrtf(x); }

#if defined(__FMA__) || defined(__aarch64__)
FN f32 multiply_add(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
FN f64 multiply_add(f64 a, f64 b, f64 c) { return __builtin_fma(a, b, c); }
#else
template <class T> FN T multiply_add(T a, T b, T c) { return a * b + c; }
#endif

FN f32 rsqrt(f32 x) { return 1 / __builtin_sqrtf(x); }
FN f64 rsqrt(f64 x) { return 1 / __builtin_sqrt(x); }

// Both reduce their argument exactly, to where the sine is well conditioned.
constexpr long double LONG_PI = 3.14159265358979323846264338327950288L;
template <class T> inline T sinpi(T x) {
  long double turn = __builtin_remainder(x, 2), size = __builtin_fabsl(turn);
  if (size == 0 || size == 1) return __builtin_copysign(0, x);
  return __builtin_copysignl(__builtin_sinl(LONG_PI * (size > 0.5L ? 1 - size : size)), turn);
}
template <class T> inline T cospi(T x) {
  return __builtin_sinl(LONG_PI * (0.5L - __builtin_fabsl(__builtin_remainder(x, 2))));
}

FN f32 exp10(f32 x) { return ::exp10f(x); }
FN f64 exp10(f64 x) { return ::exp10(x); }
FN f32 cbrt(f32 x) { return __builtin_cbrtf(x); }
// glibc's cbrt is off by up to 4 ulp, where OpenCL allows 2.
FN f64 cbrt(f64 x) { return __builtin_cbrtl(x); }

FN f32 native_sin(f32 x) { return __builtin_sinf(x); }
FN f32 native_cos(f32 x) { return __builtin_cosf(x); }
FN f32 native_log2(f32 x) { return __builtin_log2f(x); }
FN f32 native_divide(f32 a, f32 b) { return a / b; }
FN f32 native_exp2(f32 x) { return __builtin_exp2f(x); }

} // namespace ferrule::target

#endif
