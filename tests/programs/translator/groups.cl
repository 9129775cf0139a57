// What the items of a group do together: collectives, atomics and asynchronous copies.
#define USES_SUB_GROUPS
#include "check.h"

T OVERLOADED intel_sub_group_shuffle_down(T, T, uint);
T OVERLOADED intel_sub_group_shuffle_up(T, T, uint);

#define COLLECTIVES(scope, op) EXACT(scope##_reduce_##op(x)); EXACT(scope##_scan_inclusive_##op(x)); EXACT(scope##_scan_exclusive_##op(x))
// Each group's items change one value, and all read it afterwards.
#define TOGETHER(first, change)                                     \
  if (item == 0) atomic_store(cell, first);                         \
  barrier(CLK_LOCAL_MEM_FENCE), change, barrier(CLK_LOCAL_MEM_FENCE); \
  EXACT(atomic_load(cell));                                         \
  barrier(CLK_LOCAL_MEM_FENCE)

CHECKS {
  const uint item = get_local_linear_id(), lane = get_sub_group_local_id(), lanes = get_sub_group_size();
  const bool is_whole = lanes == 32;
  // Floating-point sums of these are exact in any order.
  const T x = FLOAT_BYTES(a) ? (T)((int)(id * 2654435761u >> 24) - 127.5f) : (T)(a / 128);
  EXACT(get_global_id(0) | get_global_id(1) << 16 | get_global_id(2) << 32 | get_global_offset(2) << 48);
  EXACT(get_group_id(0) | get_group_id(2) << 8 | get_num_groups(2) << 16 | get_global_size(0) << 32);
  EXACT(get_local_id(0) | get_local_size(0) << 8 | get_enqueued_local_size(1) << 16 | get_work_dim() << 24);
  EXACT(lane | lanes << 8 | get_sub_group_id() << 16 | get_num_sub_groups() << 20 | get_max_sub_group_size() << 24);

  COLLECTIVES(work_group, add);
  COLLECTIVES(work_group, min);
  COLLECTIVES(work_group, max);
  COLLECTIVES(sub_group, add);
  COLLECTIVES(sub_group, min);
  COLLECTIVES(sub_group, max);
  EXACT(EITHER(work_group_broadcast(x, 77, 0, 0), work_group_reduce_add(item == 77 ? x : 0)));
  EXACT(sub_group_broadcast(x, 9));
  EXACT(!!work_group_any(id % 170 == 79) | !!work_group_all(id % 130 != 1) << 1);
  EXACT(!!sub_group_any(id % 70 == 69) | !!sub_group_all(id % 50 != 1) << 1);
  EXACT(sub_group_shuffle(x, id * 7 % lanes));
  EXACT(sub_group_shuffle_xor(x, 5));
  T moved = sub_group_shuffle_up(x, 3);
  EXACT(lane >= 3 ? moved : 0);
  moved = sub_group_shuffle_down(x, 3);
  EXACT(lane + 3 < lanes ? moved : 0);
  moved = intel_sub_group_shuffle_down(x, x + 1, 7);
  EXACT(is_whole ? moved : 0);
  moved = intel_sub_group_shuffle_up(x, x + 1, 7);
  EXACT(is_whole ? moved : 0);

  const uint4 ballot = sub_group_ballot(x > 0);
  EXACT(ballot.x);
  EXACT(sub_group_ballot_bit_count(ballot) | sub_group_ballot_exclusive_scan(ballot) << 8);
  EXACT(ballot.x ? sub_group_ballot_find_lsb(ballot) | sub_group_ballot_find_msb(ballot) << 8 : 0);
  EXACT(get_sub_group_lt_mask().x ^ get_sub_group_eq_mask().x * 3);
  T sum = 0, first = 0, running = 0;
  if (id % 3 == 1) {
    sum = sub_group_non_uniform_reduce_add(x), first = sub_group_broadcast_first(x);
    running = sub_group_non_uniform_scan_inclusive_max(x);
  }
  EXACT(sum);
  EXACT(first);
  EXACT(running);

  // This is DPC++'s barrier for a part of a sub-group.
  shared[item] = sum = 0;
  if (lane < 8) {
    shared[item] = x;
    atomic_work_item_fence(CLK_LOCAL_MEM_FENCE, memory_order_acq_rel, memory_scope_sub_group);
    sum = shared[item ^ 1];
  }
  moved = sub_group_shuffle_xor(x, 1);
  EXACT(EITHER(sum, lane < 8 ? moved : 0));

  shared[item] = x, declared[GROUP_ITEMS - 1 - item] = id;
  barrier(CLK_LOCAL_MEM_FENCE);
  EXACT(shared[(item + 33) % GROUP_ITEMS]);
  EXACT(declared[item]);
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);

  // The last row is copied in with a stride, and out again to a row that is checked.
  event_t copied = async_work_group_strided_copy(declared, row - ALL_ITEMS + (id - item), GROUP_ITEMS / 2, 2, 0);
  wait_group_events(1, &copied);
  EXACT(declared[item / 2]);
  EXACT(0);
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  copied = async_work_group_copy(row - ALL_ITEMS + (id - item), declared, GROUP_ITEMS, 0);
  wait_group_events(1, &copied);

  volatile local JOIN(atomic_, T) *cell = (volatile local JOIN(atomic_, T) *)shared;
  T seen = 0;
  TOGETHER(1, atomic_exchange(cell, (T)7));
  TOGETHER(1, ({ while (!atomic_compare_exchange_strong(cell, &seen, seen + x)) {} }));
#ifndef IS_FLOAT
  TOGETHER(1, atomic_fetch_add_explicit(cell, x, memory_order_relaxed, memory_scope_work_group));
  TOGETHER(1, atomic_fetch_sub_explicit(cell, x, memory_order_acq_rel, memory_scope_device));
  TOGETHER(1, atomic_fetch_min_explicit(cell, x, memory_order_acquire, memory_scope_all_svm_devices));
  TOGETHER(1, atomic_fetch_max_explicit(cell, x, memory_order_release, memory_scope_work_group));
  TOGETHER(-1, atomic_fetch_and(cell, x | ~((T)1 << item % 29)));
  TOGETHER(0, atomic_fetch_or(cell, x & (T)1 << item % 29));
  TOGETHER(0, atomic_fetch_xor(cell, x));
  // All groups add to a few words of a row that nothing else writes to.
  if (id == 0) row[0] = (ulong)__LINE__ << 32;
  atomic_fetch_add((volatile global JOIN(atomic_, T) *)(row + 1 + id % 5), x);
#else
  TOGETHER(1, atomic_fetch_add(cell, x));
  TOGETHER(1, atomic_fetch_min(cell, x));
  TOGETHER(1, atomic_fetch_max(cell, x));
#endif
}
