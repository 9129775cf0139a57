// Collectives, built from a target's ballot, shuffle and barriers. The last sub-group of a group may be partial.

namespace ferrule::group {

// NVIDIA's GPUs from sm_80 reduce a warp's 32-bit integers in one instruction.
#define REDUCED_BY(intrinsic)             \
  static constexpr bool IN_HARDWARE = true; \
  template <class T> FN static T of_warp(T value) { return intrinsic(ALL_LANES, value); }

// The operators. Integers arrive signed if the instruction says so, booleans as `u32`, and halves as `f32`.
struct Add {
  REDUCED_BY(__reduce_add_sync)
  template <class T> FN static T identity() { return 0; }
  template <class T> FN static T of(T a, T b) { return a + b; }
};
struct Multiply {
  static constexpr bool IN_HARDWARE = false;
  template <class T> FN static T identity() { return 1; }
  template <class T> FN static T of(T a, T b) { return 1u * a * b; }
};
struct And {
  REDUCED_BY(__reduce_and_sync)
  template <class T> FN static T identity() { return ~T(0); }
  template <class T> FN static T of(T a, T b) { return a & b; }
};
struct Or : Add {
  REDUCED_BY(__reduce_or_sync)
  template <class T> FN static T of(T a, T b) { return a | b; }
};
struct Xor : Add {
  REDUCED_BY(__reduce_xor_sync)
  template <class T> FN static T of(T a, T b) { return a ^ b; }
};
struct Min {
  REDUCED_BY(__reduce_min_sync)
  template <class T> FN static T identity() {
    if constexpr (IS_FLOAT<T>) return infinity<T>();
    else return HIGHEST<T>;
  }
  template <class T> FN static T of(T a, T b) {
    if constexpr (IS_FLOAT<T>) return cl::fmin(a, b);
    else return smaller(a, b);
  }
};
struct Max {
  REDUCED_BY(__reduce_max_sync)
  template <class T> FN static T identity() {
    if constexpr (IS_FLOAT<T>) return -infinity<T>();
    else return LOWEST<T>;
  }
  template <class T> FN static T of(T a, T b) {
    if constexpr (IS_FLOAT<T>) return cl::fmax(a, b);
    else return larger(a, b);
  }
};

enum Kind { Reduce, InclusiveScan, ExclusiveScan };

template <class T> FN T shuffle(Context item, Lanes lanes, T value, u32 from) {
  if constexpr (SUB_GROUP_SIZE == 1) return value;
  else if constexpr (sizeof(T) <= 4) return bit_cast<T>(Unsigned<T>(item.shuffle_word(lanes, bits_of(value), from)));
  else {
    u32 low = item.shuffle_word(lanes, u32(bits_of(value)), from);
    return bit_cast<T>(u64(item.shuffle_word(lanes, u32(bits_of(value) >> 32), from)) << 32 | low);
  }
}

// Intel's shuffles read from two values, laid end to end.
template <class T> FN T shuffle_pair(Context item, T first, T second, u32 from) {
  first = shuffle(item, ALL_LANES, first, from), second = shuffle(item, ALL_LANES, second, from);
  return from < SUB_GROUP_SIZE ? first : second;
}

// `size` is that of the sub-group.
template <class Op, Kind Which, class T> FN T over_first_lanes(Context item, T value, u32 size) {
  const u32 lane = item.lane();
  if (Which == Reduce && size == SUB_GROUP_SIZE) {
#if __CUDA_ARCH__ >= 800
    if constexpr (!IS_FLOAT<T> && sizeof(T) <= 4 && Op::IN_HARDWARE) return Op::of_warp(value + 0);
#endif
    UNROLL("unroll")
    for (u32 distance = SUB_GROUP_SIZE / 2; distance; distance /= 2)
      value = Op::of(value, shuffle(item, ALL_LANES, value, lane ^ distance));
    return value;
  }
  UNROLL("unroll")
  for (u32 distance = 1; distance < SUB_GROUP_SIZE; distance *= 2) {
    T earlier = shuffle(item, ALL_LANES, value, lane - distance);
    if (lane >= distance) value = Op::of(earlier, value);
  }
  if (Which == InclusiveScan) return value;
  value = shuffle(item, ALL_LANES, value, Which == Reduce ? size - 1 : lane - 1);
  return Which == ExclusiveScan && lane == 0 ? Op::template identity<T>() : value;
}

template <class Op, Kind Which, class T> FN T over_sub_group(Context item, T value) {
  return over_first_lanes<Op, Which>(item, value, item.SubgroupSize());
}

// Each sub-group leaves its total in the scratch words, and the first, which is whole, combines those.
template <class Op, Kind Which, class T> FN T over_group(Context item, T value) {
  const u32 lane = item.lane(), id = item.SubgroupId(), count = item.NumSubgroups();
  const T own = over_sub_group<Op, Which>(item, value), identity = Op::template identity<T>();
  if (count == 1) return own;
  T *totals = (T *)item.scratch();
  if (lane == item.SubgroupSize() - 1) totals[id] = Which == ExclusiveScan ? Op::of(own, value) : own;
  item.group_barrier();
  if (id == 0) {
    constexpr Kind RUNNING = Which == Reduce ? Reduce : InclusiveScan;
    constexpr bool AT_ONCE = target::MAX_GROUP_SIZE / SUB_GROUP_SIZE <= SUB_GROUP_SIZE;
    T carried = identity;
    for (u32 index = lane;; index += SUB_GROUP_SIZE) {
      T total = over_first_lanes<Op, RUNNING>(item, index < count ? totals[index] : identity, SUB_GROUP_SIZE);
      if (index != lane) total = Op::of(carried, total);
      if (index < count) totals[index] = total;
      if (AT_ONCE || index - lane + SUB_GROUP_SIZE >= count) break;
      carried = shuffle(item, ALL_LANES, total, SUB_GROUP_SIZE - 1);
    }
  }
  item.group_barrier();
  T result = Which == Reduce ? totals[count - 1] : id == 0 ? own : Op::of(totals[id - 1], own);
  item.group_barrier();
  return result;
}

template <class T> FN T broadcast(Context item, T value, u32 x, u32 y, u32 z) {
  T *shared = (T *)item.scratch();
  if (item.LocalInvocationIndex() == (z * item.WorkgroupSize(1) + y) * item.WorkgroupSize(0) + x) *shared = value;
  item.group_barrier();
  value = *shared;
  item.group_barrier();
  return value;
}

// The non-uniform instructions involve only `lanes`, the lanes that reach them together.

FN u32 first_of(Lanes lanes) { return cl::ctz(lanes); }

template <class Op, Kind Which, class T> FN T over_lanes(Context item, Lanes lanes, T value, u32 cluster) {
  const u32 lane = item.lane();
  T result = Op::template identity<T>();
  bool empty = true;
  for (Lanes rest = lanes; rest; rest &= rest - 1) {
    u32 from = first_of(rest);
    T other = shuffle(item, lanes, value, from);
    if (Which == Reduce ? (from ^ lane) < cluster : Which == InclusiveScan ? from <= lane : from < lane)
      result = empty ? other : Op::of(result, other), empty = false;
  }
  return result;
}

template <class T> FN bool all_equal(Context item, Lanes lanes, T value) {
  return item.ballot_of(lanes, !(value == shuffle(item, lanes, value, first_of(lanes)))) == 0;
}

FN u32 rotated(u32 lane, u32 distance, u32 cluster) { return (lane & ~(cluster - 1)) | ((lane + distance) & (cluster - 1)); }

using Ballot = Vec<u32, 4>;
FN Ballot to_ballot(u64 lanes) { return {{u32(lanes), u32(lanes >> 32), 0, 0}}; }
FN u64 lanes_of(Context item, Ballot ballot) { return (u64(ballot.e[1]) << 32 | ballot.e[0]) & item.existing_lanes(); }

template <Kind Which> FN u32 count_lanes(Context item, u64 lanes) {
  return cl::popcount(Which == Reduce ? lanes : lanes & ~((Which == InclusiveScan ? ~1ull : ~0ull) << item.lane()));
}

// The copy is done at once, so that waiting for it is only a barrier.
template <Scope Execution, class T> FN void async_copy(Context item, ptr to, u64 to_stride, ptr from, u64 from_stride, u64 count) {
  u32 first = Execution == GROUP ? item.LocalInvocationIndex() : item.lane();
  u32 step = Execution == GROUP ? item.items_in_group() : item.SubgroupSize();
  for (u64 index = first; index < count; index += step) ((T *)to)[index * to_stride] = ((T *)from)[index * from_stride];
}

} // namespace ferrule::group
