// The OpenCL layer that counts the references which the program holds. Those that the driver holds
// for itself are its own affair.
#include <string.h>

#include "devices/opencl/layer.h"
#include "leak/shim/objects.h"

typedef uintptr_t (*any_call)(SHIM_ANY_PARAMETERS);
#define PASS_ON(n, name) ((any_call)(void (*)(void))layer_below[n].name)(SHIM_ANY_ARGUMENTS)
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
    size_t bytes = has_size ? size_of_buffer(&layer_below[n], (cl_mem)handle) : 0;                 \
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
LAYER_LOADERS(DEFINE_ALL)

#define ENTRY(n, name, ...) {offsetof(cl_icd_dispatch, name), on_##name##_##n},
#define REFERENCE_ENTRIES(n, type) ENTRY(n, clRetain##type, ) ENTRY(n, clRelease##type, )
#define ENTRIES(n)                                                                                 \
  CREATORS(ENTRY, n) COMMANDS(ENTRY, n) TYPES(REFERENCE_ENTRIES, n) OTHERS(ENTRY, n)
static const struct {
  size_t offset;
  any_call function;
} functions[] = {LAYER_LOADERS(ENTRIES)};
enum { FUNCTIONS_EACH = sizeof functions / sizeof *functions / LAYER_LOADERS_MAX };

bool layer_fill(size_t loader, cl_icd_dispatch *table) {
  if (!shim_counts) return false;
  shim_set_flags(table ? SD_OWNER_OPENCL_LAYER : SD_OWNER_OVERFLOWED);
  if (!table) return false;
  for (size_t i = loader * FUNCTIONS_EACH; i < (loader + 1) * FUNCTIONS_EACH; i++)
    memcpy((char *)table + functions[i].offset, &functions[i].function, sizeof(any_call));
  return true;
}
