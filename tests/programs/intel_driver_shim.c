// Sits in front of Intel's Level Zero driver when that runs with no GPU, and mends the three calls that need
// one. The loader finds every other entry point in the real driver, which this library depends on.
//
// PLANTED_FAULT makes it spoil a call, to show that the checks around it can fail.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <level_zero/ze_ddi.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((typeof(&name))dlsym(dlopen("libze_intel_gpu.so.1", RTLD_LAZY | RTLD_NOLOAD), #name))

static ze_context_dditable_t context_calls;
static ze_command_list_dditable_t list_calls;
static ze_event_dditable_t event_calls;

static int is_planted(const char *fault) {
  const char *planted = getenv("PLANTED_FAULT");
  return planted && !strcmp(planted, fault);
}

// The driver checks the arguments, and then finds no memory manager.
static ze_result_t make_resident(ze_context_handle_t context, ze_device_handle_t device, void *start,
                                 size_t size) {
  if (is_planted("wild_pointer")) start = &size;
  ze_result_t result = context_calls.pfnMakeMemoryResident(context, device, start, size);
  return result == ZE_RESULT_ERROR_UNINITIALIZED ? ZE_RESULT_SUCCESS : result;
}

// No GPU ever writes the event, but a wait for it returns at once.
static ze_result_t query_status(ze_event_handle_t event) { return event_calls.pfnHostSynchronize(event, 0); }

// On a GPU an event forgets its immediate list when it is found complete. Here it never does, and its reset would
// write to a destroyed list. So such a list stays.
static ze_result_t destroy_list(ze_command_list_handle_t list) {
  ze_bool_t is_immediate;
  ze_result_t result = list_calls.pfnIsImmediate(list, &is_immediate);
  return result != ZE_RESULT_SUCCESS || is_immediate ? result : list_calls.pfnDestroy(list);
}

// The adapter ignores this call's status, so only the log of calls can show the fault.
static ze_result_t destroy_event(ze_event_handle_t event) {
  ze_result_t result = event_calls.pfnDestroy(event);
  return is_planted("failed_release") ? ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE : result;
}

ze_result_t zeGetContextProcAddrTable(ze_api_version_t version, ze_context_dditable_t *table) {
  ze_result_t result = REAL(zeGetContextProcAddrTable)(version, table);
  if (result != ZE_RESULT_SUCCESS) return result;
  context_calls.pfnMakeMemoryResident = table->pfnMakeMemoryResident;
  table->pfnMakeMemoryResident = make_resident;
  return result;
}

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t version, ze_command_list_dditable_t *table) {
  ze_result_t result = REAL(zeGetCommandListProcAddrTable)(version, table);
  if (result != ZE_RESULT_SUCCESS) return result;
  list_calls.pfnIsImmediate = table->pfnIsImmediate;
  list_calls.pfnDestroy = table->pfnDestroy;
  table->pfnDestroy = destroy_list;
  return result;
}

ze_result_t zeGetEventProcAddrTable(ze_api_version_t version, ze_event_dditable_t *table) {
  ze_result_t result = REAL(zeGetEventProcAddrTable)(version, table);
  if (result != ZE_RESULT_SUCCESS) return result;
  event_calls.pfnHostSynchronize = table->pfnHostSynchronize;
  event_calls.pfnDestroy = table->pfnDestroy;
  table->pfnQueryStatus = query_status;
  table->pfnDestroy = destroy_event;
  return result;
}
