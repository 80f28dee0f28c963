// preload.h: what the parts of the library that --cuda preloads share.
//
// It gives the device no work, and does nothing at all until the program calls the driver.
#pragma once

#include <stddef.h>

#include "devices/counter.h"
#include "devices/log_writer.h"

#define CUDA_EXPORT __attribute__((visibility("default")))

enum { CUDA_SUCCESS = 0, CUDA_NOT_INITIALIZED = 3, CUDA_NOT_READY = 600 };
enum { CUDA_PARAMETERS_MAX = 11 };

// Every parameter is an integer or a pointer, so a function of this type can pass on any call.
#define CUDA_PARAMETERS                                                                            \
  uintptr_t a0, uintptr_t a1, uintptr_t a2, uintptr_t a3, uintptr_t a4, uintptr_t a5,              \
      uintptr_t a6, uintptr_t a7, uintptr_t a8, uintptr_t a9, uintptr_t a10
typedef int cuda_function(CUDA_PARAMETERS);

typedef struct cuda_call cuda_call;
// Makes the call, and returns its result.
typedef int cuda_action(cuda_call *call);

typedef struct cuda_entry {
  const char *symbol, *name;
  int version;
  bool per_thread;
  cuda_action *action;
  sd_device_resource resource;
  const char *parameters;
  cuda_function *wrapper; // for those who look it up
  // Another preload may stand between a linked caller and the driver, so these can differ.
  cuda_function *_Atomic next_linked, *_Atomic next_found;
} cuda_entry;

struct cuda_call {
  const cuda_entry *entry;
  cuda_function *next;
  shim_caller caller;
  uintptr_t arguments[CUDA_PARAMETERS_MAX];
};

typedef struct cuda_thread_state {
  bool in_driver; // which may call its own entry points
  bool knows_context;
  uintptr_t context;
  int32_t tid; // 0 until it is needed
} cuda_thread_state;

extern CUDA_EXPORT const sd_device_counter *shakedown_cuda_counter; // NULL without the shim

#pragma GCC visibility push(hidden)

extern __thread cuda_thread_state cuda_thread __attribute__((tls_model("initial-exec")));

static inline int cuda_pass_on(const cuda_call *call) {
  const uintptr_t *a = call->arguments;
  return call->next(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
}

// The first argument with this letter, or 0.
static inline uintptr_t cuda_argument(const cuda_call *call, char letter) {
  for (size_t i = 0; call->entry->parameters[i]; i++)
    if (call->entry->parameters[i] == letter) return call->arguments[i];
  return 0;
}

// What a call that succeeded has made: the handle that it wrote, or else the one that it was given.
static inline uintptr_t cuda_made(const cuda_call *call) {
  const uintptr_t *out = (const uintptr_t *)cuda_argument(call, 'o');
  return out ? *out : cuda_argument(call, 'h');
}

// wrappers.c: it ends with a row of zeros.
extern cuda_entry cuda_entries[];

// lookup.c
cuda_action cuda_looks_up;
// The definition that ours hides from a linked caller, or NULL.
void *cuda_next(const char *symbol);
// Asks the driver, and keeps the answer in `cuda_thread`.
uintptr_t cuda_current_context(void);

// objects.c
cuda_action cuda_creates, cuda_creates_unowned, cuda_destroys, cuda_unloads, cuda_creates_context,
    cuda_destroys_context, cuda_switches_context, cuda_retains_primary, cuda_releases_primary,
    cuda_resets_primary;

// physical.c
cuda_action cuda_creates_physical, cuda_retains_physical, cuda_releases_physical, cuda_maps,
    cuda_unmaps;
void cuda_forget_physical(void);

// launches.c
cuda_action cuda_names, cuda_names_alike, cuda_launches, cuda_launches_configured,
    cuda_launches_graph, cuda_queues_function, cuda_queues_callback, cuda_awaits_stream,
    cuda_records_event, cuda_awaits_event, cuda_awaits_context, cuda_begins_capture,
    cuda_ends_capture;
void cuda_finish_context(uintptr_t context);
void cuda_forget_launches(void);

#pragma GCC visibility pop
