// A layer of the OpenCL loader, which sits beneath linked and dlopened callers alike. It counts the
// references that the program holds; those that the driver holds for itself are its own affair.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <string.h>

#include "leak/shim/objects.h"

// A process may have several loaders, since some Python packages bring their own. A call does not
// say which one it came through, so each loader `n` gets a copy of every function.
#define LOADERS(X) X(0) X(1) X(2)
enum { LOADERS_MAX = 3 };
static cl_icd_dispatch below[LOADERS_MAX], layers[LOADERS_MAX];

typedef uintptr_t (*any_call)(SHIM_ANY_PARAMETERS);
#define PASS_ON(n, name) ((any_call)(void (*)(void))below[n].name)(SHIM_ANY_ARGUMENTS)
#define DEFINE(n, name) static uintptr_t on_##name##_##n(SHIM_ANY_PARAMETERS)

static void learn_device_memory(const cl_icd_dispatch *driver, cl_mem buffer) {
  cl_context context = NULL;
  cl_device_id devices[16];
  cl_ulong bytes = 0;
  if (driver->clGetMemObjectInfo(buffer, CL_MEM_CONTEXT, sizeof context, &context, NULL) ==
          CL_SUCCESS &&
      driver->clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices, devices, NULL) ==
          CL_SUCCESS)
    driver->clGetDeviceInfo(devices[0], CL_DEVICE_GLOBAL_MEM_SIZE, sizeof bytes, &bytes, NULL);
  shim_process->owner->device_bytes = bytes;
}

static size_t size_of_buffer(const cl_icd_dispatch *driver, cl_mem buffer) {
  size_t bytes = 0;
  driver->clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
  if (shim_process->generation && !shim_process->owner->device_bytes)
    learn_device_memory(driver, buffer);
  return bytes;
}

static void count(uintptr_t handle, sd_resource resource, size_t bytes, shim_caller caller) {
  SHIM_ENTER(counting);
  if (handle && counting) shim_object_add(handle, shim_site(resource, caller), bytes, 1);
}

#define CREATORS(X, n)                                                                             \
  X(n, clCreateBuffer, BUFFER)                                                                     \
  X(n, clCreateBufferWithProperties, BUFFER)                                                       \
  X(n, clCreateSubBuffer, BUFFER)                                                                  \
  X(n, clCreateImage, BUFFER)                                                                      \
  X(n, clCreateImage2D, BUFFER)                                                                    \
  X(n, clCreateImage3D, BUFFER)                                                                    \
  X(n, clCreateImageWithProperties, BUFFER)                                                        \
  X(n, clCreatePipe, BUFFER)                                                                       \
  X(n, clCreateCommandQueue, QUEUE)                                                                \
  X(n, clCreateCommandQueueWithProperties, QUEUE)                                                  \
  X(n, clCreateUserEvent, EVENT)                                                                   \
  X(n, clCreateProgramWithSource, PROGRAM)                                                         \
  X(n, clCreateProgramWithBinary, PROGRAM)                                                         \
  X(n, clCreateProgramWithBuiltInKernels, PROGRAM)                                                 \
  X(n, clCreateProgramWithIL, PROGRAM)                                                             \
  X(n, clLinkProgram, PROGRAM)                                                                     \
  X(n, clCreateKernel, KERNEL)                                                                     \
  X(n, clCloneKernel, KERNEL)                                                                      \
  X(n, clCreateContext, CONTEXT)                                                                   \
  X(n, clCreateContextFromType, CONTEXT)                                                           \
  X(n, clCreateSampler, SAMPLER)                                                                   \
  X(n, clCreateSamplerWithProperties, SAMPLER)
#define DEFINE_CREATOR(n, name, type)                                                              \
  DEFINE(n, name) {                                                                                \
    uintptr_t handle = PASS_ON(n, name);                                                           \
    bool has_size = handle && SD_RESOURCE_CL_##type == SD_RESOURCE_CL_BUFFER;                      \
    size_t bytes = has_size ? size_of_buffer(&below[n], (cl_mem)handle) : 0;                       \
    count(handle, SD_RESOURCE_CL_##type, bytes, SHIM_CALLER);                                      \
    return handle;                                                                                 \
  }

// With the argument that receives the event, and whether the call succeeded.
#define OK ((cl_int)result == CL_SUCCESS)
#define COMMANDS(X, n)                                                                             \
  X(n, clEnqueueReadBuffer, a9, OK)                                                                \
  X(n, clEnqueueWriteBuffer, a9, OK)                                                               \
  X(n, clEnqueueCopyBuffer, a9, OK)                                                                \
  X(n, clEnqueueFillBuffer, a9, OK)                                                                \
  X(n, clEnqueueReadBufferRect, a14, OK)                                                           \
  X(n, clEnqueueWriteBufferRect, a14, OK)                                                          \
  X(n, clEnqueueCopyBufferRect, a13, OK)                                                           \
  X(n, clEnqueueReadImage, a11, OK)                                                                \
  X(n, clEnqueueWriteImage, a11, OK)                                                               \
  X(n, clEnqueueCopyImage, a9, OK)                                                                 \
  X(n, clEnqueueFillImage, a8, OK)                                                                 \
  X(n, clEnqueueCopyImageToBuffer, a9, OK)                                                         \
  X(n, clEnqueueCopyBufferToImage, a9, OK)                                                         \
  X(n, clEnqueueMapBuffer, a9, result)                                                             \
  X(n, clEnqueueMapImage, a11, result)                                                             \
  X(n, clEnqueueUnmapMemObject, a6, OK)                                                            \
  X(n, clEnqueueMigrateMemObjects, a7, OK)                                                         \
  X(n, clEnqueueNDRangeKernel, a9, OK)                                                             \
  X(n, clEnqueueTask, a5, OK)                                                                      \
  X(n, clEnqueueNativeKernel, a10, OK)                                                             \
  X(n, clEnqueueMarker, a2, OK)                                                                    \
  X(n, clEnqueueMarkerWithWaitList, a4, OK)                                                        \
  X(n, clEnqueueBarrierWithWaitList, a4, OK)                                                       \
  X(n, clEnqueueSVMMemcpy, a8, OK)                                                                 \
  X(n, clEnqueueSVMMemFill, a8, OK)                                                                \
  X(n, clEnqueueSVMMap, a8, OK)                                                                    \
  X(n, clEnqueueSVMUnmap, a5, OK)                                                                  \
  X(n, clEnqueueSVMMigrateMem, a8, OK)
#define DEFINE_COMMAND(n, name, event, succeeded)                                                  \
  DEFINE(n, name) {                                                                                \
    uintptr_t result = PASS_ON(n, name);                                                           \
    if ((succeeded) && (event))                                                                    \
      count(*(uintptr_t *)(event), SD_RESOURCE_CL_EVENT, 0, SHIM_CALLER);                          \
    return result;                                                                                 \
  }

#define TYPES(X, n)                                                                                \
  X(n, MemObject)                                                                                  \
  X(n, CommandQueue) X(n, Event) X(n, Program) X(n, Kernel) X(n, Context) X(n, Sampler)
// Released first: once the call returns, the handle may already be a new object's.
#define DEFINE_REFERENCES(n, type)                                                                 \
  DEFINE(n, clRetain##type) {                                                                      \
    shim_object_retain(a1);                                                                        \
    return PASS_ON(n, clRetain##type);                                                             \
  }                                                                                                \
  DEFINE(n, clRelease##type) {                                                                     \
    shim_object_release(a1);                                                                       \
    return PASS_ON(n, clRelease##type);                                                            \
  }

// clEnqueueSVMFree may be given a function to free the blocks, which calls clSVMFree itself.
#define OTHERS(X, n)                                                                               \
  X(n, clCreateKernelsInProgram, ) X(n, clSVMAlloc, ) X(n, clSVMFree, ) X(n, clEnqueueSVMFree, )
#define DEFINE_OTHERS(n)                                                                           \
  DEFINE(n, clCreateKernelsInProgram) {                                                            \
    cl_uint unwanted = 0;                                                                          \
    if (!a4) a4 = (uintptr_t)&unwanted;                                                            \
    uintptr_t result = PASS_ON(n, clCreateKernelsInProgram);                                       \
    for (cl_uint i = 0; OK && a3 && i < *(cl_uint *)a4; i++)                                       \
      count(((uintptr_t *)a3)[i], SD_RESOURCE_CL_KERNEL, 0, SHIM_CALLER);                          \
    return result;                                                                                 \
  }                                                                                                \
  DEFINE(n, clSVMAlloc) {                                                                          \
    uintptr_t block = PASS_ON(n, clSVMAlloc);                                                      \
    count(block, SD_RESOURCE_CL_BUFFER, a3, SHIM_CALLER);                                          \
    return block;                                                                                  \
  }                                                                                                \
  DEFINE(n, clSVMFree) {                                                                           \
    shim_object_release(a2);                                                                       \
    return PASS_ON(n, clSVMFree);                                                                  \
  }                                                                                                \
  DEFINE(n, clEnqueueSVMFree) {                                                                    \
    for (cl_uint i = 0; a3 && !a4 && i < (cl_uint)a2; i++)                                         \
      shim_object_release(((uintptr_t *)a3)[i]);                                                   \
    uintptr_t result = PASS_ON(n, clEnqueueSVMFree);                                               \
    if (OK && a8) count(*(uintptr_t *)a8, SD_RESOURCE_CL_EVENT, 0, SHIM_CALLER);                   \
    return result;                                                                                 \
  }

#define DEFINE_ALL(n)                                                                              \
  CREATORS(DEFINE_CREATOR, n)                                                                      \
  COMMANDS(DEFINE_COMMAND, n) TYPES(DEFINE_REFERENCES, n) DEFINE_OTHERS(n)
LOADERS(DEFINE_ALL)

#define ENTRY(n, name, ...) {offsetof(cl_icd_dispatch, name), on_##name##_##n},
#define REFERENCE_ENTRIES(n, type) ENTRY(n, clRetain##type, ) ENTRY(n, clRelease##type, )
#define ENTRIES(n)                                                                                 \
  CREATORS(ENTRY, n) COMMANDS(ENTRY, n) TYPES(REFERENCE_ENTRIES, n) OTHERS(ENTRY, n)
static const struct {
  size_t offset;
  any_call function;
} functions[] = {LOADERS(ENTRIES)};
enum { FUNCTIONS_EACH = sizeof functions / sizeof *functions / LOADERS_MAX };

SHIM_EXPORT cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *needed) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (name != CL_LAYER_API_VERSION || (value && size < sizeof version)) return CL_INVALID_VALUE;
  if (value) memcpy(value, &version, sizeof version);
  if (needed) *needed = sizeof version;
  return CL_SUCCESS;
}

// LOADERS_MAX if there are too many.
static size_t number_loader(const cl_icd_dispatch *target) {
  static const cl_icd_dispatch *_Atomic targets[LOADERS_MAX];
  for (size_t n = 0; n < LOADERS_MAX; n++) {
    const cl_icd_dispatch *known = NULL;
    if (atomic_compare_exchange_strong(&targets[n], &known, target) || known == target) return n;
  }
  return LOADERS_MAX;
}

SHIM_EXPORT cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *target, cl_uint *own_entries,
                               const cl_icd_dispatch **own) {
  const cl_uint known = sizeof *layers / sizeof(void *);
  if (!target || !own_entries || !own || !shim_counts) return CL_INVALID_VALUE;
  size_t n = number_loader(target);
  shim_set_flags(n < LOADERS_MAX ? SD_OWNER_OPENCL_LAYER : SD_OWNER_OVERFLOWED);
  if (n == LOADERS_MAX) return CL_INVALID_VALUE;
  *own_entries = entries < known ? entries : known;
  memcpy(&below[n], target, *own_entries * sizeof(void *));
  layers[n] = below[n];
  for (size_t i = n * FUNCTIONS_EACH; i < (n + 1) * FUNCTIONS_EACH; i++)
    memcpy((char *)&layers[n] + functions[i].offset, &functions[i].function, sizeof(any_call));
  *own = &layers[n];
  return CL_SUCCESS;
}

// Loaders from 2026 on ask for these two instead. They are newer than some headers.
// NOLINTBEGIN(readability-redundant-declaration)
cl_int clInitLayerWithProperties(cl_uint entries, const cl_icd_dispatch *target,
                                 cl_uint *own_entries, const cl_icd_dispatch **own,
                                 const cl_ulong *properties);
cl_int clDeinitLayer(void);
// NOLINTEND(readability-redundant-declaration)

SHIM_EXPORT cl_int clInitLayerWithProperties(cl_uint entries, const cl_icd_dispatch *target,
                                             cl_uint *own_entries, const cl_icd_dispatch **own,
                                             const cl_ulong *properties) {
  return clInitLayer(entries, target, own_entries, own);
}

SHIM_EXPORT cl_int clDeinitLayer(void) { return CL_SUCCESS; }
