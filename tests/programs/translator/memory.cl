// Aggregates, pointers and variables at module scope.
#include "check.h"

typedef struct __attribute__((packed)) { char tag; long wide; short pair[2]; } Packed;
typedef struct { uchar tag; int3 three; Packed inner; double real; } Padded;

constant short table[] = {3, -1, 4, -1, 5, -9, 2, 6};
constant Packed records[] = {{1, -2, {3, 4}}, {5, 1L << 40, {-7, 8}}};
global int first = 11, second[3] = {22, 33};
global int *global chosen[] = {&first, &second[1]};

static __attribute__((noinline)) Padded changed(Padded value, uint index) {
  value.inner.pair[index % 2] += value.three.z, value.three = value.three.zxy + value.tag;
  return value;
}

static __attribute__((noinline)) uint space_of(int *pointer) {
  return (to_global(pointer) != NULL) | (to_local(pointer) != NULL) << 1 | (to_private(pointer) != NULL) << 2;
}

CHECKS {
  const Padded before = {a, {a >> 3, b, c}, records[id % 2], 0.5}, after = changed(before, id / 2);
  EXACT(after.inner.pair[0] ^ after.inner.pair[1] << 8 ^ after.inner.wide);
  EXACT(after.three.x ^ after.three.y ^ before.three.z);
  EXACT(after.real + table[a % 8]);
  EXACT(*chosen[id % 2] + second[2]);

  int own = id, zeros[40] = {0};
  zeros[a % 40] = 1;
  EXACT(zeros[b % 40]);
  local int *mine = (local int *)shared + 2 * get_local_id(0);
  *mine = 5;
  int *any = id % 3 == 0 ? (int *)&own : id % 3 == 1 ? (int *)mine : (int *)&first;
  EXACT(*any);
  EXACT(id % 3 ? 0 : any - &own);
  EXACT(space_of((int *)&first) & 1);

  uchar bytes[40];
  vstore16(as_uchar16((ulong2)(a, b)), 0, bytes), vstore8(as_uchar8(c), 2, bytes), vstore3((uchar3)(1, 2, 3), 2, bytes);
  EXACT(as_ulong(vload8(0, bytes + id % 16)));
  EXACT(((Packed *)(bytes + id % 8))->wide);
  EXACT(*(volatile uchar *)(bytes + id % 24));

  // One place is written and read as several types.
  global ulong *cell = row + 1 + id, *same = cell + (a == 12345 && b == 54321);
  *(global uint *)cell = 1, *(global float *)same = 2, ((global ushort *)same)[1] ^= id;
  own = *(global uint *)cell;
  EXACT(own);

  // Code that was written for Intel's GPUs reads a little past its local memory, and ignores what it finds.
  (void)((volatile local T *)shared)[GROUP_ITEMS + 400];

  if (id == 1999)
    printf("%d %5.2f|%-4s|%c %#x %lu %hhd %% %e %v3hld\n", -(int)id, 0.125f * id, "ab", 'x', id, a, 300, 1e-30, (int3)(1, -2, id));
}
