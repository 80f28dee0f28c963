// A stand-in for libcuda.so.1, for tests: the public interface only, with the real driver's
// threads. Build it with -shared -Wl,-Bsymbolic. It runs no code: a kernel takes as many
// milliseconds as its name says after "_ms", a kernel with "endless" in its name never ends, and
// others take no time.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "cuda_api.h"

typedef enum kind {
  UNUSED,
  CONTEXT,
  MEMORY,
  PHYSICAL,
  PINNED,
  MODULE,
  LIBRARY,
  FUNCTION,
  STREAM,
  EVENT,
  GRAPH,
  GRAPH_EXEC
} kind;

struct object {
  kind kind;
  handle owner;
  _Atomic double time; // a kernel's length; when a stream's work ends, or an event happens
  _Atomic int callbacks;
  unsigned flags;
};

typedef struct callback {
  handle stream;
  double due;
  void (*function)(void *);
  void *argument;
} callback;

enum { OBJECTS = 1 << 14, CALLBACKS = 64 };
static const size_t device_bytes = (size_t)1 << 36;
static struct object objects[OBJECTS], default_stream = {STREAM};
static callback callbacks[CALLBACKS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queued = PTHREAD_COND_INITIALIZER, never = PTHREAD_COND_INITIALIZER;
static pid_t initialized_in;
static handle primary;
static int primary_references;
static __thread handle current;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static void nap(pthread_cond_t *condition, double seconds) {
  double end = now() + seconds;
  pthread_cond_timedwait(condition, &lock, &(struct timespec){end, (end - (time_t)end) * 1e9});
}

static void *poll_for_ever(void *timeout_ms) {
  pthread_setname_np(pthread_self(),
                     (intptr_t)timeout_ms < 0 ? "cuda00001400006" : "cuda-EvtHandlr");
  struct pollfd event = {eventfd(0, EFD_CLOEXEC), POLLIN};
  for (;;) poll(&event, 1, (intptr_t)timeout_ms);
}

static void *run_callbacks(void *unused) {
  pthread_mutex_lock(&lock);
  for (;; nap(&queued, 0.05))
    for (callback *each = callbacks; each < callbacks + CALLBACKS; each++) {
      if (!each->function || each->due > now()) continue;
      pthread_mutex_unlock(&lock);
      each->function(each->argument);
      pthread_mutex_lock(&lock);
      each->function = NULL;
      each->stream->callbacks--;
    }
}

int cuInit(unsigned flags) {
  if (initialized_in) return initialized_in == getpid() ? SUCCESS : NOT_INITIALIZED;
  initialized_in = getpid();
  pthread_t thread;
  pthread_create(&thread, NULL, poll_for_ever, (void *)-1);
  pthread_create(&thread, NULL, poll_for_ever, (void *)100);
  pthread_create(&thread, NULL, run_callbacks, NULL);
  return SUCCESS;
}

// Handles are reused at once, as the real driver's are.
static int make(void *out, kind wanted, handle owner) {
  if (initialized_in != getpid()) return NOT_INITIALIZED;
  if (!current && wanted != CONTEXT) return INVALID_CONTEXT;
  pthread_mutex_lock(&lock);
  handle free = objects;
  while (free < objects + OBJECTS && free->kind != UNUSED) free++;
  if (free < objects + OBJECTS) *(*(handle *)out = free) = (struct object){wanted, owner};
  pthread_mutex_unlock(&lock);
  return free < objects + OBJECTS ? SUCCESS : OUT_OF_MEMORY;
}

static bool is(handle object, kind wanted) {
  return object >= objects && object < objects + OBJECTS && object->kind == wanted;
}

static void destroy_owned(handle owner) {
  for (handle each = objects; each < objects + OBJECTS; each++)
    if (each->owner == owner) *each = (struct object){UNUSED};
}

static int destroy(handle object, kind wanted) {
  if (initialized_in != getpid()) return NOT_INITIALIZED;
  if (!is(object, wanted)) return INVALID_HANDLE;
  if (wanted == CONTEXT || wanted == MODULE) destroy_owned(object);
  *object = (struct object){UNUSED};
  return SUCCESS;
}

static int allocate(void *out, size_t size, kind wanted, handle owner) {
  return size > device_bytes ? OUT_OF_MEMORY : make(out, wanted, owner);
}

static handle stream_of(handle stream) { return (uintptr_t)stream <= 2 ? &default_stream : stream; }
static bool is_done(handle stream) { return !stream->callbacks && now() >= stream->time; }

static int await(handle stream) {
  while (!is_done(stream)) {
    if (current->flags & SCHEDULE_YIELD) sched_yield();
    if (!(current->flags & SCHEDULE_BLOCKING)) continue;
    pthread_mutex_lock(&lock);
    if (stream->time - now() > 1e6) pthread_cond_wait(&never, &lock);
    else nap(&never, stream->callbacks ? 0.01 : stream->time - now());
    pthread_mutex_unlock(&lock);
  }
  return SUCCESS;
}

static int launch(handle function, handle stream) {
  if (!is(function, FUNCTION)) return INVALID_HANDLE;
  stream = stream_of(stream);
  if (function->time) stream->time = (stream->time > now() ? stream->time : now()) + function->time;
  return SUCCESS;
}

#define ANSWER(name, parameters, ...)                                                              \
  int name parameters {                                                                            \
    __VA_ARGS__;                                                                                   \
    return SUCCESS;                                                                                \
  }
#define FORWARD(name, parameters, call)                                                            \
  int name parameters { return call; }

// clang-format off
ANSWER(cuDriverGetVersion, (int *out), *out = 13000)
ANSWER(cuGetErrorString, (int error, const char **out), *out = "an error of the stand-in")
ANSWER(cuDeviceGetCount, (int *out), *out = 1)
ANSWER(cuDeviceGet, (int *out, int ordinal), *out = 0)
ANSWER(cuCtxGetDevice, (int *out), *out = 0)
ANSWER(cuCtxGetCurrent, (handle *out), *out = current)
ANSWER(cuCtxSetCurrent, (handle context), current = context)
ANSWER(cuCtxGetLimit, (size_t *out, int limit), *out = 1 << 20)
ANSWER(cuCtxSetLimit, (int limit, size_t value))
ANSWER(cuFuncGetAttribute, (int *out, int attribute, handle function), *out = attribute ? 0 : 1024)
ANSWER(cuFuncSetAttribute, (handle function, int attribute, int value))
ANSWER(cuFuncSetCacheConfig, (handle function, int configuration))
ANSWER(cuPointerGetAttribute, (address *out, int attribute, address memory), *out = memory)
ANSWER(cuStreamIsCapturing, (handle stream, int *out), *out = 0)
ANSWER(cuDevicePrimaryCtxGetState, (int device, unsigned *flags, int *out), *flags = 0, *out = primary_references > 0)
ANSWER(cuDevicePrimaryCtxReset_v2, (int device), destroy_owned(primary))
ANSWER(cuDevicePrimaryCtxRelease_v2, (int device), if (--primary_references == 0) destroy_owned(primary))
ANSWER(cuMemMap, (address start, size_t size, size_t offset, uint64_t memory, uint64_t flags))
ANSWER(cuMemUnmap, (address start, size_t size))
ANSWER(cuMemHostRegister_v2, (void *memory, size_t size, unsigned flags))
ANSWER(cuMemHostUnregister, (void *memory))
ANSWER(cuEventRecord, (handle event, handle stream), event->time = stream_of(stream)->time)
FORWARD(cuPointerGetAttributes, (void), NOT_SUPPORTED)
FORWARD(cuCtxDestroy_v2, (handle context), destroy(context, CONTEXT))
FORWARD(cuMemAlloc_v2, (address *out, size_t size), allocate(out, size, MEMORY, current))
FORWARD(cuMemAllocAsync, (address *out, size_t size, handle stream), allocate(out, size, MEMORY, NULL))
FORWARD(cuMemAllocPitch_v2, (address *out, size_t *pitch, size_t width, size_t height, unsigned element),
        cuMemAlloc_v2(out, (*pitch = (width + 511) / 512 * 512) * height))
FORWARD(cuMemFree_v2, (address memory), destroy((handle)memory, MEMORY))
FORWARD(cuMemFreeAsync, (address memory, handle stream), stream && !is(stream, STREAM) ? INVALID_HANDLE : cuMemFree_v2(memory))
FORWARD(cuMemCreate, (uint64_t *out, size_t size, const void *properties, uint64_t flags), allocate(out, size, PHYSICAL, NULL))
FORWARD(cuMemRelease, (uint64_t memory), destroy((handle)memory, PHYSICAL))
FORWARD(cuMemHostAlloc, (void **out, size_t size, unsigned flags), allocate(out, size, PINNED, current))
FORWARD(cuMemFreeHost, (void *memory), destroy(memory, PINNED))
FORWARD(cuModuleLoadData, (handle *out, const void *image), make(out, MODULE, current))
FORWARD(cuModuleUnload, (handle module), destroy(module, MODULE))
FORWARD(cuLibraryLoadData, (handle *out, const void *image, void *a, void **b, unsigned c, void *d, void **e, unsigned f), make(out, LIBRARY, NULL))
FORWARD(cuLibraryUnload, (handle library), destroy(library, LIBRARY))
FORWARD(cuStreamCreate, (handle *out, unsigned flags), make(out, STREAM, current))
FORWARD(cuStreamDestroy_v2, (handle stream), destroy(stream, STREAM))
FORWARD(cuStreamQuery, (handle stream), is_done(stream_of(stream)) ? SUCCESS : NOT_READY)
FORWARD(cuStreamSynchronize, (handle stream), await(stream_of(stream)))
FORWARD(cuEventCreate, (handle *out, unsigned flags), make(out, EVENT, current))
FORWARD(cuEventDestroy_v2, (handle event), destroy(event, EVENT))
FORWARD(cuEventSynchronize, (handle event), await(event))
FORWARD(cuGraphCreate, (handle *out, unsigned flags), make(out, GRAPH, current))
FORWARD(cuGraphDestroy, (handle graph), destroy(graph, GRAPH))
FORWARD(cuGraphInstantiateWithFlags, (handle *out, handle graph, uint64_t flags), make(out, GRAPH_EXEC, current))
FORWARD(cuGraphExecDestroy, (handle graph), destroy(graph, GRAPH_EXEC))
FORWARD(cuLaunchKernelEx, (const launch_config *config, handle function, void **parameters, void **extra), launch(function, config->stream))
// clang-format on

int cuLaunchKernel(handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   handle stream, void **parameters, void **extra) {
  return grid_x && grid_y && grid_z ? launch(function, stream) : INVALID_VALUE;
}

int cuDeviceGetAttribute(int *out, int attribute, int device) {
  enum { WARP_SIZE = 10, MAJOR = 75, MINOR = 76 };
  *out = attribute == WARP_SIZE ? 32 : attribute == MAJOR ? 8 : attribute == MINOR ? 0 : 49152;
  return SUCCESS;
}

int cuCtxCreate_v4(handle *out, void *parameters, unsigned flags, int device) {
  int result = make(out, CONTEXT, NULL);
  if (result == SUCCESS) (current = *out)->flags = flags;
  return result;
}

int cuDevicePrimaryCtxRetain(handle *out, int device) {
  int result = primary ? SUCCESS : make(&primary, CONTEXT, NULL);
  primary_references += result == SUCCESS;
  *out = primary;
  return result;
}

int cuCtxSynchronize(void) {
  for (handle each = objects; each < objects + OBJECTS; each++)
    if (each->kind == STREAM && each->owner == current) await(each);
  return await(&default_stream);
}

int cuModuleGetFunction(handle *out, handle module, const char *name) {
  int result = is(module, MODULE) ? make(out, FUNCTION, module) : INVALID_HANDLE;
  const char *length = strstr(name, "_ms");
  if (result == SUCCESS)
    (*out)->time = strstr(name, "endless") ? 1e9 : length ? atof(length + 3) / 1e3 : 0;
  return result;
}

int cuLaunchHostFunc(handle stream, void (*function)(void *), void *argument) {
  stream = stream_of(stream);
  pthread_mutex_lock(&lock);
  callback *free = callbacks;
  while (free < callbacks + CALLBACKS && free->function) free++;
  if (free < callbacks + CALLBACKS) {
    *free = (callback){stream, stream->time, function, argument};
    stream->callbacks++;
  }
  pthread_cond_signal(&queued);
  pthread_mutex_unlock(&lock);
  return free < callbacks + CALLBACKS ? SUCCESS : OUT_OF_MEMORY;
}

static int not_supported(void) { return NOT_SUPPORTED; }

// What a driver that is newer than the headers might have.
static int allocate_in_later_version(address *out, int place, size_t size) {
  return cuMemAlloc_v2(out, size);
}

int cuGetProcAddress_v2(const char *name, void **out, int version, uint64_t flags, int *status) {
  static const char *const suffixes[] = {"_v4", "_v2", ""};
  void *self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  *out = version >= 99000 && strcmp(name, "cuMemAlloc") == 0 ? allocate_in_later_version : NULL;
  for (size_t i = 0; i < 3 && !*out; i++) {
    char symbol[128];
    snprintf(symbol, sizeof symbol, "%s%s", name, suffixes[i]);
    *out = dlsym(self, symbol);
  }
  if (!*out) *out = not_supported;
  if (status) *status = 0;
  dlerror();
  return SUCCESS;
}
