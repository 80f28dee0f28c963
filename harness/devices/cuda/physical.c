// Memory from cuMemCreate, which lasts until its handles are released and its mappings are gone.
#include <pthread.h>

#include "devices/cuda/preload.h"

typedef struct reference {
  uintptr_t start; // of a mapping; or a handle
  size_t size;     // 0 for a handle
  uintptr_t id;    // of the memory, whose handle may be reused while it is still mapped
} reference;

enum { REFERENCES_MAX = 1 << 17 };
static reference references[REFERENCES_MAX];
static size_t count;
static uintptr_t last_id;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void cuda_forget_physical(void) {
  count = 0;
  pthread_mutex_init(&lock, NULL);
}

static bool add(reference added) {
  if (count == REFERENCES_MAX) {
    shakedown_cuda_counter->note_overflow();
    return false;
  }
  references[count++] = added;
  return true;
}

static void drop(reference *dropped) {
  uintptr_t id = dropped->id;
  *dropped = references[--count];
  for (size_t i = 0; i < count; i++)
    if (references[i].id == id) return;
  const sd_device_counter *counter = shakedown_cuda_counter;
  counter->remove(SD_DEVICE_CUDA_MEMORY, id, counter->serial_of(SD_DEVICE_CUDA_MEMORY, id));
}

static reference *find_handle(uintptr_t handle) {
  for (size_t i = count; i-- > 0;)
    if (!references[i].size && references[i].start == handle) return &references[i];
  return NULL;
}

// The lock is held through the call, so that a handle or a range is not reused before we know.
static int follow(cuda_call *call, void (*change)(const cuda_call *)) {
  if (!shakedown_cuda_counter) return cuda_pass_on(call);
  pthread_mutex_lock(&lock);
  int result = cuda_pass_on(call);
  if (result == CUDA_SUCCESS) change(call);
  pthread_mutex_unlock(&lock);
  return result;
}

static void create(const cuda_call *call) {
  const uintptr_t beyond_addresses = (uintptr_t)1 << 55;
  uintptr_t id = beyond_addresses + ++last_id;
  if (add((reference){cuda_made(call), 0, id}))
    shakedown_cuda_counter->add(SD_DEVICE_CUDA_MEMORY, id, cuda_argument(call, 'n'), 0,
                                call->caller);
}

static void retain(const cuda_call *call) {
  for (size_t i = 0; i < count; i++)
    if (cuda_argument(call, 'h') - references[i].start < references[i].size)
      add((reference){cuda_made(call), 0, references[i].id});
}

static void release(const cuda_call *call) {
  reference *handle = find_handle(cuda_argument(call, 'h'));
  if (handle) drop(handle);
}

static void map(const cuda_call *call) {
  enum { MAPPED_HANDLE = 3 };
  const reference *handle = find_handle(call->arguments[MAPPED_HANDLE]);
  if (handle) add((reference){cuda_argument(call, 'h'), cuda_argument(call, 'n'), handle->id});
}

static void unmap(const cuda_call *call) {
  uintptr_t start = cuda_argument(call, 'h'), size = cuda_argument(call, 'n');
  for (size_t i = count; i-- > 0;)
    if (references[i].size && references[i].start - start < size) drop(&references[i]);
}

int cuda_creates_physical(cuda_call *call) { return follow(call, create); }
int cuda_retains_physical(cuda_call *call) { return follow(call, retain); }
int cuda_releases_physical(cuda_call *call) { return follow(call, release); }
int cuda_maps(cuda_call *call) { return follow(call, map); }
int cuda_unmaps(cuda_call *call) { return follow(call, unmap); }
