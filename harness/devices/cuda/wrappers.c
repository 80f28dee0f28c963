// Two wrappers for each entry point: one for linked callers, and one for those who look it up.
#include <pthread.h>

#include "devices/cuda/entries.h"
#include "devices/cuda/preload.h"

const sd_device_counter *shakedown_cuda_counter;
__thread cuda_thread_state cuda_thread;

#define ENUMERATOR(symbol, ...) ENTRY_##symbol,
enum { CUDA_ENTRIES(ENUMERATOR) };

// A child has none of its parent's work or memory on the device.
static void start_afresh(void) {
  cuda_thread = (cuda_thread_state){0};
  cuda_forget_launches();
  cuda_forget_physical();
}

static void follow_forks(void) { pthread_atfork(NULL, NULL, start_afresh); }

static __attribute__((noinline)) int intercept(cuda_call *call) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  if (!call->next) return CUDA_NOT_INITIALIZED;
  if (cuda_thread.in_driver) return cuda_pass_on(call);
  pthread_once(&once, follow_forks);
  cuda_thread.in_driver = true;
  int result = call->entry->action(call);
  cuda_thread.in_driver = false;
  return result;
}

static cuda_function *next_linked(cuda_entry *entry) {
  if (!entry->next_linked) entry->next_linked = (cuda_function *)cuda_next(entry->symbol);
  return entry->next_linked;
}

#define INTERCEPT(entry, next)                                                                     \
  intercept(&(cuda_call){entry, next, SHIM_CALLER, {a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10}})

// The loader binds a linked caller to a library's first version of a symbol even if that is not the
// default, while dlsym passes it over. So nobody who looks for the driver finds us in its place.
#define DEFINE(symbol, ...)                                                                        \
  CUDA_EXPORT cuda_function linked_##symbol;                                                       \
  __asm__(".symver linked_" #symbol ", " #symbol "@SHAKEDOWN");                                    \
  int linked_##symbol(CUDA_PARAMETERS) {                                                           \
    return INTERCEPT(&cuda_entries[ENTRY_##symbol], next_linked(&cuda_entries[ENTRY_##symbol]));   \
  }                                                                                                \
  static int found_##symbol(CUDA_PARAMETERS) {                                                     \
    return INTERCEPT(&cuda_entries[ENTRY_##symbol], cuda_entries[ENTRY_##symbol].next_found);      \
  }
CUDA_ENTRIES(DEFINE)

#define ROW(symbol, name, version, per_thread, action, resource, parameters)                       \
  {#symbol,    #name,         version, per_thread, cuda_##action, SD_DEVICE_CUDA_##resource,       \
   parameters, found_##symbol},
cuda_entry cuda_entries[] = {CUDA_ENTRIES(ROW){0}};
