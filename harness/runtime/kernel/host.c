// The services of abi.h that every kernel may need: errors, scratch memory and parallel loops.
#include "runtime/kernel/host.h"

#include "runtime/device/device.h"
#include "runtime/object/tensor.h"
#include "runtime/threads/pool.h"

#include <dlfcn.h>
#include <stdio.h>

static _Thread_local sd_error raised;

int mrt_host_raise(const sd_error *err) {
  raised = *err;
  return -1;
}

void TVMFFIErrorSetRaisedFromCStrParts(const char *kind, const char **parts, int32_t count) {
  bool illegal = kind && strcmp(kind, MRT_ABI_ILLEGAL_ACCESS) == 0;
  sd_error_set(&raised, illegal ? SD_DEVICE : SD_FAILED, "%s: ", kind ? kind : "Error");
  for (int32_t i = 0; i < count; i++) {
    size_t used = strlen(raised.message);
    if (parts[i]) snprintf(raised.message + used, sizeof raised.message - used, "%s", parts[i]);
  }
  if (illegal) mrt_device_fault(MRT_CPU, raised.message);
}

void TVMFFIErrorSetRaisedFromCStr(const char *kind, const char *message) {
  TVMFFIErrorSetRaisedFromCStrParts(kind, &message, 1);
}

sd_status mrt_host_status(int returned, sd_error *err) {
  sd_status status = raised.status;
  raised.status = SD_OK;
  if (returned == 0) return SD_OK;
  if (status == SD_OK)
    return sd_fail(err, SD_FAILED, "the kernel returned %d without raising an error", returned);
  *err = raised;
  return err->status = status;
}

// A kernel asks for the same scratch memory in every call. Fresh memory each time would add page
// faults to its measured time, so a few blocks are kept. Each starts with its capacity.
static _Atomic(size_t *) spare_blocks[16];

void *TVMBackendAllocWorkspace(int device_type, int device_index, uint64_t size, int dtype_code,
                               int dtype_bits) {
  size_t *block = NULL;
  if (device_type == kDLCPU && size <= PTRDIFF_MAX - MRT_ALIGNMENT) {
    for (size_t i = 0; i < SD_COUNT(spare_blocks) && !block; i++)
      if (atomic_load(&spare_blocks[i])) block = atomic_exchange(&spare_blocks[i], NULL);
    if (block && *block < size) free(SD_MOVE(block));
    if (!block && posix_memalign((void **)&block, MRT_ALIGNMENT, MRT_ALIGNMENT + size) == 0)
      *block = size;
  }
  if (block) return (char *)block + MRT_ALIGNMENT;
  sd_error_set(&raised, SD_NO_MEMORY, "no workspace of %ju bytes on device type %d",
               (uintmax_t)size, device_type);
  return NULL;
}

int TVMBackendFreeWorkspace(int device_type, int device_index, void *workspace) {
  if (!workspace) return 0;
  size_t *block = (size_t *)((char *)workspace - MRT_ALIGNMENT);
  for (size_t i = 0; i < SD_COUNT(spare_blocks); i++) {
    size_t *empty = NULL;
    if (atomic_compare_exchange_strong(&spare_blocks[i], &empty, block)) return 0;
  }
  free(block);
  return 0;
}

void mrt_host_trim_workspaces(void) {
  for (size_t i = 0; i < SD_COUNT(spare_blocks); i++) free(atomic_exchange(&spare_blocks[i], NULL));
}

typedef struct parallel_loop {
  mrt_abi_task *task;
  void *closure;
} parallel_loop;

static sd_status run_loop_task(void *context, const mrt_task *task, sd_error *err) {
  const parallel_loop *loop = context;
  mrt_abi_team team = {.sync = task, .tasks = task->count};
  return mrt_host_status(loop->task(task->index, &team, loop->closure), err);
}

int TVMBackendParallelLaunch(mrt_abi_task *task, void *closure, int tasks) {
  sd_error err;
  parallel_loop loop = {task, closure};
  if (mrt_pool_launch(mrt_pool_shared(), tasks, run_loop_task, &loop, &err) == SD_OK) return 0;
  return mrt_host_raise(&err);
}

int TVMBackendParallelBarrier(int index, mrt_abi_team *team) {
  sd_error err;
  return mrt_task_barrier(team->sync, &err) == SD_OK ? 0 : mrt_host_raise(&err);
}

static void fill_slot(void *library, const char *name, void *value) {
  void **slot = dlsym(library, name);
  if (slot) *slot = value;
}

void mrt_host_bind(void *library, void *module) {
#define FILL(function) fill_slot(library, "__" #function, (void *)function)
  FILL(TVMFFIErrorSetRaisedFromCStr);
  FILL(TVMFFIErrorSetRaisedFromCStrParts);
  FILL(TVMBackendAllocWorkspace);
  FILL(TVMBackendFreeWorkspace);
  FILL(TVMBackendParallelLaunch);
  FILL(TVMBackendParallelBarrier);
  FILL(TVMFFIEnvModLookupFromImports);
  FILL(TVMBackendGetFuncFromEnv);
  FILL(TVMFFIHandleInitOnce);
  FILL(TVMFFIFunctionCall);
#undef FILL
  fill_slot(library, MRT_ABI_PREFIX "_library_ctx", module);
}
