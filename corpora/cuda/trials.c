// Usage: trials CASE. Each case makes CUDA objects in every trial; "healthy" releases them all.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cuda_api.h"

#define CHECK(call) ((call) == SUCCESS ? (void)0 : abort())
#define FAILS(call) ((call) != SUCCESS ? (void)0 : abort())
#define STEP static __attribute__((noinline, noclone)) void
enum { KIB = 1024, TRIALS = 40 };
static int leaks;

STEP memory(void) {
  address made;
  CHECK(cuMemAlloc_v2(&made, 1024 * KIB));
  if (!leaks) CHECK(cuMemFree_v2(made));
}

STEP pitched(void) {
  address made;
  size_t pitch;
  CHECK(cuMemAllocPitch_v2(&made, &pitch, 1000, 64, 4));
  if (!leaks) CHECK(cuMemFree_v2(made));
}

STEP failed_calls(void) {
  address made = 0;
  CHECK(cuMemAllocAsync(&made, 32 * KIB, NULL));
  FAILS(cuMemAlloc_v2(&made, (size_t)1 << 50));
  FAILS(cuMemFreeAsync(made, (handle)8));
  if (!leaks) CHECK(cuMemFreeAsync(made, NULL));
}

STEP still_mapped(void) {
  static address start = (address)1 << 40;
  uint64_t made;
  CHECK(cuMemCreate(&made, 2048 * KIB, NULL, 0));
  CHECK(cuMemMap(start += 2048 * KIB, 2048 * KIB, 0, made, 0));
  CHECK(cuMemRelease(made));
  if (!leaks) CHECK(cuMemUnmap(start, 2048 * KIB));
}

STEP pinned(void) {
  void *made;
  CHECK(cuMemHostAlloc(&made, 256 * KIB, 0));
  if (!leaks) CHECK(cuMemFreeHost(made));
}

STEP registered(void) {
  static char buffer[TRIALS][16 * KIB];
  static int used;
  CHECK(cuMemHostRegister_v2(buffer[used], sizeof *buffer, 0));
  if (!leaks) CHECK(cuMemHostUnregister(buffer[used]));
  used++;
}

#define HANDLE_STEP(name, create, destroy)                                                         \
  STEP name(void) {                                                                                \
    handle made;                                                                                   \
    CHECK(create);                                                                                 \
    if (!leaks) CHECK(destroy(made));                                                              \
  }
HANDLE_STEP(module, cuModuleLoadData(&made, ""), cuModuleUnload)
HANDLE_STEP(library, cuLibraryLoadData(&made, "", 0, 0, 0, 0, 0, 0), cuLibraryUnload)
HANDLE_STEP(stream, cuStreamCreate(&made, 0), cuStreamDestroy_v2)
HANDLE_STEP(event, cuEventCreate(&made, 0), cuEventDestroy_v2)
HANDLE_STEP(graph, cuGraphCreate(&made, 0), cuGraphDestroy)
HANDLE_STEP(graph_exec, cuGraphInstantiateWithFlags(&made, NULL, 0), cuGraphExecDestroy)

STEP looked_up(void) {
  int (*allocate)(address *, size_t);
  address made;
  // Newer than the headers, but the same function.
  CHECK(cuGetProcAddress_v2("cuMemAlloc", (void **)&allocate, 13050, 0, NULL));
  CHECK(allocate(&made, 128 * KIB));
  if (!leaks) CHECK(cuMemFree_v2(made));
}

static void unknown_version(void) {
  int (*allocate)(address *, int, size_t);
  address made;
  CHECK(cuGetProcAddress_v2("cuMemAlloc", (void **)&allocate, 99000, 0, NULL));
  CHECK(allocate(&made, 0, KIB));
  CHECK(cuMemFree_v2(made));
}

// More each time, or the reuse of handles would hide a teardown that was missed.
static void leave_to_context(int trial) {
  leaks = 1;
  for (int i = 0; i <= trial; i++) memory(), pinned(), module(), stream(), event();
}

static void teardown(const char *how, int trial) {
  handle context;
  if (strcmp(how, "destroy") == 0) CHECK(cuCtxCreate_v4(&context, NULL, 0, 0));
  else CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
  leave_to_context(trial);
  if (strcmp(how, "destroy") == 0) CHECK(cuCtxDestroy_v2(context));
  else if (strcmp(how, "reset") == 0) CHECK(cuDevicePrimaryCtxReset_v2(0));
  else CHECK(cuDevicePrimaryCtxRelease_v2(0));
}

// The child can neither free its parent's memory nor be blamed for it.
STEP forked(void) {
  address made;
  CHECK(cuMemAlloc_v2(&made, 512 * KIB));
  if (fork() == 0) _exit(cuMemFree_v2(made) == SUCCESS);
  wait(NULL);
  if (!leaks) CHECK(cuMemFree_v2(made));
}

int main(int argc, char **argv) {
  const char *name = argv[1];
  handle context;
  CHECK(cuInit(0));
  CHECK(cuCtxCreate_v4(&context, NULL, 0, 0));
  if (strcmp(name, "not-last-release") == 0) CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  leaks = strcmp(name, "leaking") == 0;
  for (int trial = 0; trial < TRIALS; trial++) {
    if (strcmp(name, "leaking") == 0 || strcmp(name, "healthy") == 0) {
      memory();
      pitched();
      failed_calls();
      still_mapped();
      pinned();
      registered();
      module();
      library();
      stream();
      event();
      graph();
      graph_exec();
      looked_up();
      forked();
    } else if (strcmp(name, "unknown-version") == 0) {
      unknown_version();
    } else {
      teardown(name, trial);
    }
    printf("trial %d\n", trial);
    fflush(stdout);
  }
}
