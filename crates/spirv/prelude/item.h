// A work-item's place in its launch, and barriers.

namespace ferrule {

using target::ALL_LANES;
using target::Lanes;

// A narrow launch reads its ids straight from the hardware, and does their arithmetic in 32 bits.
template <bool Wide> struct Range {
  FN Range(const target::Thread &, const Hidden &) {}
};

// A wide launch may have an offset, and more groups than the grid has in some dimension. Those are then
// spread over the grid in linear order, and the blocks that are left over do nothing.
template <> struct Range<true> {
  u64 offset[3], groups[3], group_id[3];

  FN Range(const target::Thread &thread, const Hidden &hidden) {
    bool folded = false;
    for (u32 axis = 0; axis < 3; axis++) {
      offset[axis] = hidden.offset[axis], groups[axis] = hidden.groups[axis], group_id[axis] = thread.block_id(axis);
      folded |= groups[axis] != thread.grid_size(axis);
    }
    if (folded) {
      u64 index = (group_id[2] * thread.grid_size(1) + group_id[1]) * thread.grid_size(0) + group_id[0];
      u64 row = index / groups[0];
      group_id[0] = index % groups[0], group_id[1] = row % groups[1], group_id[2] = row / groups[1];
    }
  }
};

FN u32 below_2_31(u32 value) {
  ASSUME(value < 0x80000000u);
  return value;
}

// The members in capitals are SPIR-V's built-ins, under their own names.
template <bool Wide> struct ItemIn : target::Thread, Range<Wide> {
  ptr globals, constants;
  u32 dimensions;

  FN ItemIn(const target::Thread &thread, const Hidden &hidden, ptr constants)
      : target::Thread(thread), Range<Wide>(thread, hidden), globals(hidden.globals), constants(constants),
        dimensions(hidden.dimensions) {}

  FN bool exists() const {
    if constexpr (Wide) return this->group_id[2] < this->groups[2];
    else return true;
  }

  FN u32 WorkgroupSize(u32 axis) const {
    return GROUP_X == 0 ? block_size(axis) : axis == 0 ? GROUP_X : axis == 1 ? GROUP_Y : GROUP_Z;
  }

  FN u32 LocalInvocationId(u32 axis) const {
    if (GROUP_X == 0) return thread_id(axis);
    u32 id = WorkgroupSize(axis) == 1 ? 0 : thread_id(axis);
    ASSUME(id < WorkgroupSize(axis));
    return id;
  }

  FN u64 WorkgroupId(u32 axis) const {
    if constexpr (Wide) return this->group_id[axis];
    else return below_2_31(block_id(axis));
  }

  FN u64 NumWorkgroups(u32 axis) const {
    if constexpr (Wide) return this->groups[axis];
    else return below_2_31(grid_size(axis));
  }

  FN u64 GlobalOffset(u32 axis) const {
    if constexpr (Wide) return this->offset[axis];
    else return 0;
  }

  FN u64 GlobalSize(u32 axis) const {
    if constexpr (Wide) return NumWorkgroups(axis) * WorkgroupSize(axis);
    else return below_2_31(grid_size(axis) * WorkgroupSize(axis));
  }

  FN u64 GlobalInvocationId(u32 axis) const {
    if constexpr (Wide) return GlobalOffset(axis) + WorkgroupId(axis) * WorkgroupSize(axis) + LocalInvocationId(axis);
    else return below_2_31(block_id(axis) * WorkgroupSize(axis) + LocalInvocationId(axis));
  }

  FN u64 GlobalLinearId() const {
    u64 index = 0;
    for (u32 axis = 3; axis--;) index = index * GlobalSize(axis) + GlobalInvocationId(axis) - GlobalOffset(axis);
    return index;
  }

  FN u32 LocalInvocationIndex() const {
    return (LocalInvocationId(2) * WorkgroupSize(1) + LocalInvocationId(1)) * WorkgroupSize(0) + LocalInvocationId(0);
  }

  FN u32 items_in_group() const { return WorkgroupSize(0) * WorkgroupSize(1) * WorkgroupSize(2); }
  FN u32 WorkDim() const { return dimensions; }
  FN u32 NumSubgroups() const { return (items_in_group() + SUB_GROUP_SIZE - 1) / SUB_GROUP_SIZE; }
  FN u32 SubgroupId() const { return LocalInvocationIndex() / SUB_GROUP_SIZE; }
  FN u32 SubgroupLocalInvocationId() const { return lane(); }
  FN u32 SubgroupMaxSize() const { return SUB_GROUP_SIZE; }

  FN u32 SubgroupSize() const {
    if (GROUP_X != 0 && items_in_group() % SUB_GROUP_SIZE == 0) return SUB_GROUP_SIZE;
    u32 rest = items_in_group() - SubgroupId() * SUB_GROUP_SIZE;
    return rest < SUB_GROUP_SIZE ? rest : SUB_GROUP_SIZE;
  }

  FN u64 existing_lanes() const { return ~0ull >> (64 - SubgroupSize()); }
  FN static u32 word_of(u64 lanes, u32 word) { return word < 2 ? u32(lanes >> 32 * word) : 0; }
  FN u32 SubgroupEqMask(u32 word) const { return word_of(1ull << lane(), word); }
  FN u32 SubgroupLtMask(u32 word) const { return word_of(~(~0ull << lane()), word); }
  FN u32 SubgroupLeMask(u32 word) const { return word_of(~(~1ull << lane()), word); }
  FN u32 SubgroupGeMask(u32 word) const { return word_of(~0ull << lane() & existing_lanes(), word); }
  FN u32 SubgroupGtMask(u32 word) const { return word_of(~1ull << lane() & existing_lanes(), word); }
};

using Item = ItemIn<WIDE>;

// On a GPU a reference would force the item into memory whenever a call is not inlined.
#ifdef FERRULE_HOST
using Context = const Item &;
#else
using Context = const Item;
#endif

template <u32 Offset, class T> FN void zero_local(Context item) {
  const ptr bytes = item.local_variable<Offset, T>();
  for (u32 at = item.LocalInvocationIndex(); at < sizeof(T); at += item.items_in_group()) bytes[at] = 0;
}

FN void memory_barrier(u32 scope, u32 order) {
  if (scope != ITEM && order & (ACQUIRE | RELEASE | ACQUIRE_RELEASE | SEQUENTIAL)) target::fence(scope, order & SEQUENTIAL);
}

// A barrier orders memory among the items that it holds. Only a wider scope needs a fence of its own.
template <Scope Execution> FN void control_barrier(Context item, u32 scope, u32 order) {
  if (scope < Execution) memory_barrier(scope, order);
  if constexpr (Execution == SUB_GROUP) item.sub_group_barrier();
  else if constexpr (Execution == GROUP) item.group_barrier();
  else if constexpr (Execution != ITEM) item.root_barrier();
  if (scope < Execution && order & (ACQUIRE | ACQUIRE_RELEASE | SEQUENTIAL)) memory_barrier(scope, ACQUIRE);
}

// NVIDIA's assembler does `neg.s16` in 32 bits and forgets to wrap the result, so that -(-32768) is positive.
FN u16 negate(u16 value) {
#ifdef FERRULE_CUDA
  u32 wide = value;
  asm("neg.s32 %0, %0;" : "+r"(wide));
  return wide;
#else
  return -value;
#endif
}

// Division by zero and its one overflow give an undefined value, but must not stop the program.
template <class T> FN T divisor(T dividend, T value) {
  if constexpr (!target::DIVISION_TRAPS) return value;
  else return value == 0 || (IS_SIGNED<T> && dividend == LOWEST<T> && value == T(-1)) ? 1 : value;
}

} // namespace ferrule
