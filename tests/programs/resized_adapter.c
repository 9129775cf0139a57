// The example adapter as an older or a newer one: its table has EXTRA_SLOTS more slots than the header's.
// The page after the table cannot be read, and the slots that the header does not know abort.
#include <sys/mman.h>
#include <unistd.h>

#define ferruleGetAdapter get_example_adapter
#include "../../examples/adapter/adapter.c"
#undef ferruleGetAdapter

UR_APIEXPORT ur_result_t ferruleGetAdapter(uint32_t loader_version, const void *dispatch,
                                           const ferrule_adapter_table_t **out) {
  const size_t page = sysconf(_SC_PAGESIZE), size = sizeof table + (EXTRA_SLOTS) * sizeof(void *);
  char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || size > page || mprotect(pages + page, page, PROT_NONE))
    abort();
  char *resized = pages + page - size;
  for (size_t at = 0; at < size; at += sizeof(void *))
    *(void (**)(void))(resized + at) = abort;
  memcpy(resized, &table, size < sizeof table ? size : sizeof table);
  const uint32_t head[] = {FERRULE_ADAPTER_VERSION + (size > sizeof table), size};
  memcpy(resized, head, sizeof head);

  ur_result_t result = get_example_adapter(loader_version, dispatch, out);
  *out = (const ferrule_adapter_table_t *)resized;
  return result;
}
