// The types of translated values, and access to memory. Every kernel has this header first.

#if defined(__HIPCC_RTC__)
#define FERRULE_HIP
#define DEVICE __attribute__((device))
#define FN DEVICE __attribute__((always_inline)) inline
#elif defined(__CUDACC_RTC__)
#define FERRULE_CUDA
#define DEVICE __device__
#define FN DEVICE __forceinline__
#else
#define FERRULE_HOST
#define DEVICE
#define FN __attribute__((always_inline)) inline
#endif

#ifdef FERRULE_CUDA
#define MEMCPY memcpy
#else
#define MEMCPY __builtin_memcpy
#endif

namespace ferrule {

// SPIR-V integers have no sign. An instruction that needs one casts its operands.
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using f32 = float;
using f64 = double;
using ptr = char *;

template <u32 Size> struct IntegersOf;
template <> struct IntegersOf<1> { using Unsigned = u8; using Signed = i8; };
template <> struct IntegersOf<2> { using Unsigned = u16; using Signed = i16; };
template <> struct IntegersOf<4> { using Unsigned = u32; using Signed = i32; };
template <> struct IntegersOf<8> { using Unsigned = u64; using Signed = i64; };
template <class T> using Unsigned = typename IntegersOf<sizeof(T)>::Unsigned;
template <class T> using Signed = typename IntegersOf<sizeof(T)>::Signed;

template <class T> constexpr u32 BITS = 8 * sizeof(T);
template <class T> constexpr bool IS_FLOAT = T(0.5) != T(0);
template <class T> constexpr bool IS_SIGNED = T(-1) < T(0);
template <class T> constexpr T HIGHEST = T(~0ull >> (64 - BITS<T> + IS_SIGNED<T>));
template <class T> constexpr T LOWEST = T(~HIGHEST<T>);

constexpr DEVICE u32 power_of_two(u32 least) { return least <= 1 ? 1 : 2 * power_of_two((least + 1) / 2); }

template <class T, u32 N> struct alignas(power_of_two(N) * sizeof(T)) Vec { T e[N]; };

// A struct or an array. It is made of the widest words that its alignment allows, so that it is not
// copied byte by byte.
template <u64 Size, u32 Align> struct alignas(Align) Bytes {
  using Word = typename IntegersOf<(Align < 8 ? Align : 8)>::Unsigned;
  Word words[Size ? Size / sizeof(Word) : 1];
};

template <class To, class From> FN To bit_cast(From from) {
  To to;
  MEMCPY(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
  return to;
}

template <class T> FN Unsigned<T> bits_of(T value) { return bit_cast<Unsigned<T>>(value); }

// Integers of unusual widths are held zero-extended in the next larger type.
template <u32 Width, class T> FN Signed<T> sign_extend(T value) {
  return Signed<T>(value << (BITS<T> - Width)) >> (BITS<T> - Width);
}

template <class T, class Aggregate> FN T member(const Aggregate &aggregate, u64 offset) {
  T value;
  MEMCPY(&value, (const char *)&aggregate + offset, sizeof value);
  return value;
}

template <class T, class Aggregate> FN void set_member(Aggregate &aggregate, u64 offset, T value) {
  MEMCPY((char *)&aggregate + offset, &value, sizeof value);
}

// These touch exactly `Size` bytes, at an address that may be less aligned than `T`.
template <class T, u64 Size, u32 Align> FN T load(ptr from) { return bit_cast<T>(*(Bytes<Size, Align> *)from); }
template <u64 Size, u32 Align, class T> FN void store(ptr to, T value) {
  *(Bytes<Size, Align> *)to = bit_cast<Bytes<Size, Align>>(value);
}

template <u64 Size, u32 Align> FN void copy(ptr to, ptr from) {
  *(Bytes<Size, Align> *)to = *(Bytes<Size, Align> *)from;
}

template <class Word> FN void copy_words(ptr to, ptr from, u64 size) {
  for (u64 at = 0; at < size; at += sizeof(Word)) *(Word *)(to + at) = *(Word *)(from + at);
}

template <class Word> FN void copy_volatile(ptr to, ptr from, u64 size) {
  for (u64 at = 0; at < size; at += sizeof(Word)) *(volatile Word *)(to + at) = *(volatile Word *)(from + at);
}

// These have SPIR-V's numbers, as a scope or an order need not be a constant.
enum Scope : u32 { SYSTEM, ALL_GROUPS, GROUP, SUB_GROUP, ITEM };
enum Order : u32 { ACQUIRE = 2, RELEASE = 4, ACQUIRE_RELEASE = 8, SEQUENTIAL = 16 };

// The last parameter of every kernel. It mirrors `Hidden` in launch.rs.
struct Hidden {
  u64 offset[3];
  u64 groups[3];
  ptr globals;
  u64 dimensions;
};

} // namespace ferrule
