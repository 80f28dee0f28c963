// What the program makes and destroys, and the contexts that take their objects with them.
#include "devices/cuda/preload.h"

enum { DEVICES_MAX = 256 };
static struct {
  _Atomic uintptr_t context;
  _Atomic int references;
} primaries[DEVICES_MAX];

static int create(cuda_call *call, bool is_owned) {
  int result = cuda_pass_on(call);
  if (result != CUDA_SUCCESS || !shakedown_cuda_counter) return result;
  const size_t *pitch = (const size_t *)cuda_argument(call, 'p');
  shakedown_cuda_counter->add(call->entry->resource, cuda_made(call),
                              cuda_argument(call, 'n') * (pitch ? *pitch : 1),
                              is_owned ? cuda_current_context() : 0, call->caller);
  return result;
}

int cuda_creates(cuda_call *call) { return create(call, true); }
int cuda_creates_unowned(cuda_call *call) { return create(call, false); }

// Once the call returns, the handle may already be a new object's.
int cuda_destroys(cuda_call *call) {
  const sd_device_counter *counter = shakedown_cuda_counter;
  uintptr_t handle = cuda_argument(call, 'h');
  uint32_t serial = counter ? counter->serial_of(call->entry->resource, handle) : 0;
  int result = cuda_pass_on(call);
  if (result == CUDA_SUCCESS && serial) counter->remove(call->entry->resource, handle, serial);
  return result;
}

int cuda_unloads(cuda_call *call) {
  int result = cuda_destroys(call);
  if (result == CUDA_SUCCESS) log_forget_names(cuda_argument(call, 'h'));
  return result;
}

int cuda_switches_context(cuda_call *call) {
  cuda_thread.knows_context = false;
  return cuda_pass_on(call);
}

int cuda_creates_context(cuda_call *call) {
  cuda_thread.knows_context = false;
  return create(call, false);
}

static void tear_down(uintptr_t context) {
  cuda_thread.knows_context = false;
  if (!context) return;
  cuda_finish_context(context);
  if (shakedown_cuda_counter) shakedown_cuda_counter->remove_owned(context);
}

int cuda_destroys_context(cuda_call *call) {
  int result = cuda_destroys(call);
  if (result == CUDA_SUCCESS) tear_down(cuda_argument(call, 'h'));
  return result;
}

static unsigned device_of(const cuda_call *call) {
  return (unsigned)cuda_argument(call, 'd') % DEVICES_MAX;
}

int cuda_retains_primary(cuda_call *call) {
  int result = cuda_pass_on(call);
  if (result != CUDA_SUCCESS) return result;
  primaries[device_of(call)].context = cuda_made(call);
  primaries[device_of(call)].references++;
  return result;
}

// The driver knows better than our count, since libcudart may hold a reference that we did not see.
int cuda_releases_primary(cuda_call *call) {
  typedef int state_getter(int device, unsigned *flags, int *active);
  static state_getter *_Atomic get_state;
  int result = cuda_pass_on(call), active = 0;
  if (result != CUDA_SUCCESS) return result;
  unsigned device = device_of(call), flags = 0;
  bool is_held = --primaries[device].references > 0;
  if (!get_state) get_state = (state_getter *)cuda_next("cuDevicePrimaryCtxGetState");
  state_getter *get = get_state;
  if (get && get((int)device, &flags, &active) == CUDA_SUCCESS) is_held = active;
  if (!is_held) tear_down(primaries[device].context);
  return result;
}

int cuda_resets_primary(cuda_call *call) {
  int result = cuda_pass_on(call);
  if (result == CUDA_SUCCESS) tear_down(primaries[device_of(call)].context);
  return result;
}
