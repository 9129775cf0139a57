// Local memory with a null initializer. Each group dirties it for the next.
#include "check.h"

CHECKS {
  volatile local ulong *cells = declared;
  const uint item = get_local_linear_id();
  EXACT(EITHER(cells[GROUP_ITEMS - 1 - item], 0ul));
  barrier(CLK_LOCAL_MEM_FENCE);
  cells[item] = ~0ul;
}
