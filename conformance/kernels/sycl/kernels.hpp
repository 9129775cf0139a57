// The test kernels. Each is a function object whose members are its parameters, in order, so any
// SYCL program can launch one: q.parallel_for(nd_range<1>{64, 8}, Iota{out, 5}).
// Every member is used, because some targets drop dead parameters and others keep them.
// The host kernel of each kernel, in ../src/host_kernels, must do the same.
#pragma once

#include <cstdint>
#include <sycl/sycl.hpp>

namespace syclexp = sycl::ext::oneapi::experimental;
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;

// Unlike a local accessor, this is one parameter.
template <class T> using Local = syclexp::work_group_memory<T[]>;

using Counter = sycl::atomic_ref<u32, sycl::memory_order::relaxed, sycl::memory_scope::device,
                                 sycl::access::address_space::global_space>;

// Takes a few nanoseconds a step. The result is never 0, but the compiler cannot know that.
inline u32 spin(u32 steps) {
  u32 x = 1;
  for (u32 i = 0; i < steps; i++) {
    x ^= x << 13;
    x ^= x >> 17;
    x ^= x << 5;
  }
  return x;
}

// ---- Program "basic"

struct Empty {
  void operator()(sycl::nd_item<1>) const {}
};

struct Iota {
  u32 *out;
  u32 base;
  void operator()(sycl::nd_item<1> item) const {
    size_t i = item.get_global_id(0);
    out[i] = base + u32(i);
  }
};

struct Mix {
  u32 *out;
  const u32 *in;
  u32 add;
  void operator()(sycl::nd_item<1> item) const {
    size_t i = item.get_global_id(0);
    out[i] = in[i] * 3 + add;
  }
};

struct Five {
  u32 words[5];
};

// Widens each argument into out[0..10].
struct Values {
  u64 *out;
  u8 byte;
  u64 wide;
  u16 half;
  Five five;
  float real;
  void operator()(sycl::nd_item<1>) const {
    out[0] = byte;
    out[1] = wide;
    out[2] = half;
    for (int i = 0; i < 5; i++)
      out[3 + i] = five.words[i];
    out[8] = sycl::bit_cast<u32>(real);
    out[9] = 1;
  }
};

struct Address {
  u64 *out;
  const u32 *pointer;
  void operator()(sycl::nd_item<1>) const { *out = reinterpret_cast<u64>(pointer); }
};

// Writes to memory that is not an argument.
struct Indirect {
  const u64 *address;
  u32 value;
  void operator()(sycl::nd_item<1> item) const {
    reinterpret_cast<u32 *>(*address)[item.get_global_id(0)] = value;
  }
};

// Each item writes six triples, x first: global id, local id, group id, global size, local size, offset.
template <int Dims> struct Ids {
  u64 *out;
  void operator()(sycl::nd_item<Dims> item) const {
    u64 *record = out + 18 * item.get_global_linear_id();
    for (int axis = 0; axis < 3; axis++) {
      bool used = axis < Dims;
      int d = used ? Dims - 1 - axis : 0;
      record[axis] = used ? item.get_global_id(d) : 0;
      record[3 + axis] = used ? item.get_local_id(d) : 0;
      record[6 + axis] = used ? item.get_group(d) : 0;
      record[9 + axis] = used ? item.get_global_range(d) : 1;
      record[12 + axis] = used ? item.get_local_range(d) : 1;
      record[15 + axis] = used ? item.get_offset()[d] : 0;
    }
  }
};

// An accessor is four parameters: the pointer, its range, the buffer's range and its offset.
struct Tile {
  sycl::accessor<u32, 2, sycl::access_mode::write> tile;
  void operator()(sycl::nd_item<2> item) const {
    tile[item.get_global_id()] = u32(item.get_global_id(0) * tile.get_range()[1] + item.get_global_id(1));
  }
};

// Reverses each group's part of data.
struct Reverse {
  u32 *data;
  Local<u32> staging;
  void operator()(sycl::nd_item<1> item) const {
    size_t i = item.get_global_id(0), local = item.get_local_id(0);
    staging[local] = data[i];
    sycl::group_barrier(item.get_group());
    data[i] = staging[item.get_local_range(0) - 1 - local];
  }
};

// out[group] is 1, plus 2 if the vectors are misaligned, plus 4 if the arrays overlap.
struct LocalLayout {
  u32 *out;
  Local<u8> first;
  Local<u8> second;
  Local<sycl::vec<u64, 4>> vectors;
  u32 first_bytes, second_bytes, vector_bytes;
  void operator()(sycl::nd_item<1> item) const {
    if (item.get_local_id(0) != 0)
      return;
    u32 group = item.get_group(0);
    volatile u8 *arrays[3] = {&first[0], &second[0], reinterpret_cast<u8 *>(&vectors[0])};
    u32 bytes[3] = {first_bytes, second_bytes, vector_bytes};
    // Read back through a volatile, so that the compiler cannot assume the alignment.
    volatile u64 address = reinterpret_cast<u64>(arrays[2]);
    u32 result = address % 32 ? 3 : 1;
    for (u32 a = 0; a < 3; a++)
      for (u32 i = 0; i < bytes[a]; i++)
        arrays[a][i] = u8(group * 3 + a);
    for (u32 a = 0; a < 3; a++)
      for (u32 i = 0; i < bytes[a]; i++)
        if (arrays[a][i] != u8(group * 3 + a))
          result |= 4;
    out[group] = result;
  }
};

struct SlowWrite {
  u32 *out;
  u32 value;
  u32 steps;
  void operator()(sycl::nd_item<1> item) const { out[item.get_global_id(0)] = spin(steps) ? value : 0; }
};

// Each group waits for all the others, but looks at most `patience` times.
// met[group] is the group's first global id plus 1 if all came, else 0.
struct Meet {
  u32 *arrived;
  u32 *met;
  u32 patience;
  Local<u32> note;
  void operator()(sycl::nd_item<1> item) const {
    if (item.get_local_id(0) == 0) {
      u32 groups = item.get_group_range(0);
      u32 seen = Counter(*arrived).fetch_add(1) + 1;
      for (u32 i = 0; i < patience && seen < groups; i++)
        seen = Counter(*arrived).load();
      note[0] = seen == groups ? u32(item.get_global_id(0)) + 1 : 0;
    }
    sycl::group_barrier(item.get_group());
    if (item.get_local_id(0) == item.get_local_range(0) - 1)
      met[item.get_group(0)] = note[0];
  }
};

// A grid-wide reduction that needs no root barrier. Every group adds its share of `values` to state[0],
// counts itself in state[1], and waits for the others as in Meet. sums[group] is the total if all came,
// else 0. `state` starts as zeros.
struct GridSum {
  const u32 *values;
  u32 count;
  u32 *state;
  u32 *sums;
  u32 patience;
  void operator()(sycl::nd_item<1> item) const {
    u32 sum = 0;
    for (size_t i = item.get_global_linear_id(); i < count; i += item.get_global_range(0))
      sum += values[i];
    Counter(state[0]).fetch_add(sum);
    sycl::group_barrier(item.get_group(), sycl::memory_scope::device);
    if (item.get_local_id(0) != 0)
      return;
    u32 groups = item.get_group_range(0);
    u32 seen = Counter(state[1]).fetch_add(1, sycl::memory_order::acq_rel) + 1;
    for (u32 i = 0; i < patience && seen < groups; i++)
      seen = Counter(state[1]).load(sycl::memory_order::acquire);
    sums[item.get_group(0)] = seen == groups ? Counter(state[0]).load() : 0;
  }
};

// out[group] is the multiprocessor that ran the group, or all ones where the target cannot tell.
struct Multiprocessor {
  u32 *out;
  u32 steps;
  void operator()(sycl::nd_item<1> item) const {
    u32 id = ~0u;
#if defined(__SYCL_DEVICE_ONLY__) && defined(__NVPTX__)
    asm volatile("mov.u32 %0, %%smid;" : "=r"(id));
#endif
    out[item.get_group(0)] = spin(steps) ? id : 0;
  }
};

// Groups must be 8 wide and 2 high. Each item writes its group's size.
struct RequiredSize {
  u32 *out;
  [[sycl::reqd_work_group_size(2, 8)]] void operator()(sycl::nd_item<2> item) const {
    out[item.get_global_linear_id()] = item.get_group().get_local_linear_range();
  }
};

// ---- Program "bounded"

// Groups may be at most 16 wide, 4 high and 32 items. Each item writes its group's size.
struct BoundedSize {
  u32 *out;
  void operator()(sycl::nd_item<2> item) const {
    out[item.get_global_linear_id()] = item.get_group().get_local_linear_range();
  }
  auto get(syclexp::properties_tag) const {
    return syclexp::properties{syclexp::max_work_group_size<4, 16>, syclexp::max_linear_work_group_size<32>};
  }
};

// ---- Program "features"

// Each item reads what the item at the other end of the range wrote before the barrier.
// Launch it with use_root_sync. `arrived` counts the groups, and must start at 0.
struct RootBarrier {
  u32 *out;
  u32 *staging;
  u32 *arrived;
  void operator()(sycl::nd_item<1> item) const {
    size_t i = item.get_global_linear_id();
    staging[i] = u32(i) + 1;
    if (item.get_local_id(0) == 0)
      Counter(*arrived).fetch_add(1);
    // The compiler's root barrier does not wait for the rest of the group before it arrives.
    sycl::group_barrier(item.get_group());
    sycl::group_barrier(item.ext_oneapi_get_root_group());
    out[i] = staging[item.get_global_range(0) - 1 - i];
  }
};

inline constexpr sycl::specialization_id<u32> answer{42};

struct Specialized {
  u32 *out;
  void operator()(sycl::nd_item<1>, sycl::kernel_handler handler) const {
    *out = handler.get_specialization_constant<answer>();
  }
};

// Launch it with work_group_scratch_size of one u32 an item.
// Each item writes the sum of what the opposite item left in the scratch memory and in `beside`.
struct Scratch {
  u32 *out;
  Local<u32> beside;
  void operator()(sycl::nd_item<1> item) const {
    u32 *scratch = static_cast<u32 *>(syclexp::get_work_group_scratch_memory());
    u32 local = item.get_local_id(0), opposite = item.get_local_range(0) - 1 - local;
    scratch[local] = local;
    beside[local] = 1000 * local;
    sycl::group_barrier(item.get_group());
    out[item.get_global_id(0)] = scratch[opposite] + beside[opposite];
  }
};

// Give it an address that nothing is mapped at.
struct Fault {
  u64 address;
  void operator()(sycl::nd_item<1>) const { *reinterpret_cast<volatile u32 *>(address) = 1; }
};

// ---- Program "globals"

inline syclexp::device_global<u32[4], decltype(syclexp::properties{syclexp::device_image_scope})> totals;

struct AddToGlobal {
  u32 add;
  void operator()(sycl::nd_item<1> item) const { totals[item.get_global_id(0)] += add; }
};

// ---- Program "cluster"

// Writes the size of a cluster, x first.
struct ClusterSize {
  u32 *out;
  void operator()(sycl::nd_item<1>) const {
    u32 x = 1, y = 1, z = 1;
#if defined(__SYCL_DEVICE_ONLY__) && defined(__NVPTX__)
    asm volatile("mov.u32 %0, %%cluster_nctaid.x;" : "=r"(x));
    asm volatile("mov.u32 %0, %%cluster_nctaid.y;" : "=r"(y));
    asm volatile("mov.u32 %0, %%cluster_nctaid.z;" : "=r"(z));
#endif
    out[0] = x, out[1] = y, out[2] = z;
  }
};

// ---- Programs "caller" and "callee"

SYCL_EXTERNAL u32 triple(u32 x);

struct CallLinked {
  u32 *out;
  void operator()(sycl::nd_item<1> item) const { out[item.get_global_id(0)] = triple(item.get_global_id(0)); }
};

// ---- Program "images". Each kernel writes one four-channel texel an item, row by row.

template <class Texel>
using Image = sycl::accessor<Texel, 2, sycl::access_mode::read, sycl::access::target::image>;

template <class Texel> struct ReadImage {
  Texel *out;
  Image<Texel> image;
  void operator()(sycl::nd_item<2> item) const {
    out[item.get_global_linear_id()] = image.read(sycl::int2(item.get_global_id(1), item.get_global_id(0)));
  }
};

// The item at (x, y) samples at (x, y) * scale + shift.
struct SampleImage {
  sycl::float4 *out;
  Image<sycl::float4> image;
  sycl::sampler sampler;
  float scale, shift;
  void operator()(sycl::nd_item<2> item) const {
    sycl::float2 at(item.get_global_id(1), item.get_global_id(0));
    out[item.get_global_linear_id()] = image.read(at * scale + shift, sampler);
  }
};

// ---- Program "bindless"

struct FetchBindless {
  sycl::float4 *out;
  u64 handle;
  void operator()(sycl::nd_item<2> item) const {
    sycl::int2 at(item.get_global_id(1), item.get_global_id(0));
    out[item.get_global_linear_id()] =
        syclexp::fetch_image<sycl::float4>(syclexp::unsampled_image_handle(handle), at);
  }
};

struct SampleBindless {
  sycl::float4 *out;
  u64 handle;
  float scale, shift;
  void operator()(sycl::nd_item<2> item) const {
    sycl::float2 at(item.get_global_id(1), item.get_global_id(0));
    out[item.get_global_linear_id()] =
        syclexp::sample_image<sycl::float4>(syclexp::sampled_image_handle(handle), at * scale + shift);
  }
};
