// abi.h: TVM's calling convention for CPU kernels (0.22 and later), and the functions that the host
// offers them. A kernel may call these as undefined symbols, or through a pointer variable of the
// same name with "__" in front, which the loader fills. It needs no other header of the runtime.
#pragma once

#include <dlpack/dlpack.h>
#include <stdint.h>

// The function `f` is the symbol __tvm_ffi_f, and the entry function is "main".
#define MRT_ABI_PREFIX "__tvm_ffi_"

// Raising an error of this kind ruins the device for the rest of the process.
#define MRT_ABI_ILLEGAL_ACCESS "IllegalAccess"

enum mrt_abi_tag {
  MRT_ABI_NULL,
  MRT_ABI_INT,
  MRT_ABI_BOOL,
  MRT_ABI_FLOAT,
  MRT_ABI_HANDLE,
  MRT_ABI_DTYPE,
  MRT_ABI_DEVICE,
  MRT_ABI_TENSOR,
  MRT_ABI_TEXT,
  MRT_ABI_BYTES, // points to a pointer and a size
};

typedef struct mrt_abi_value {
  int32_t tag;
  uint32_t zero;
  union {
    int64_t integer;
    double real;
    void *handle;
    DLDataType dtype;
    DLDevice device;
    DLTensor *tensor;
    const char *text;
    const void *bytes;
  };
} mrt_abi_value;

// Returns 0, or something else after raising an error.
typedef int mrt_abi_kernel(void *self, const mrt_abi_value *args, int32_t count,
                           mrt_abi_value *result);

typedef struct mrt_abi_team {
  const void *sync;
  int32_t tasks;
} mrt_abi_team;
typedef int mrt_abi_task(int index, mrt_abi_team *team, void *closure);

void TVMFFIErrorSetRaisedFromCStr(const char *kind, const char *message);
void TVMFFIErrorSetRaisedFromCStrParts(const char *kind, const char **parts, int32_t count);

// Scratch memory, aligned to 64 bytes; NULL on failure.
void *TVMBackendAllocWorkspace(int device_type, int device_index, uint64_t size, int dtype_code,
                               int dtype_bits);
int TVMBackendFreeWorkspace(int device_type, int device_index, void *workspace);

// Runs `tasks` tasks on the thread pool; 0 lets the host choose how many.
int TVMBackendParallelLaunch(mrt_abi_task *task, void *closure, int tasks);
int TVMBackendParallelBarrier(int index, mrt_abi_team *team);

// Calling registered functions. *function stays valid while the module is loaded.
int TVMFFIEnvModLookupFromImports(void *module, const char *name, void **function);
int TVMBackendGetFuncFromEnv(void *module, const char *name, void **function);
int TVMFFIHandleInitOnce(void **slot, int (*init)(void **out));
int TVMFFIFunctionCall(void *function, mrt_abi_value *args, int32_t count, mrt_abi_value *result);
