// A layer of the OpenCL loader, which sits beneath linked and dlopened callers alike. It counts the
// references that the program holds; those that the driver holds for itself are its own affair.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <string.h>

#include "leak/shim/objects.h"

static cl_icd_dispatch below, layer;

typedef uintptr_t (*any_call)(SHIM_ANY_PARAMETERS);
#define PASS_ON(name) ((any_call)(void (*)(void))below.name)(SHIM_ANY_ARGUMENTS)

static void learn_device_memory(cl_mem buffer) {
  cl_context context = NULL;
  cl_device_id devices[16];
  cl_ulong bytes = 0;
  if (below.clGetMemObjectInfo(buffer, CL_MEM_CONTEXT, sizeof context, &context, NULL) ==
          CL_SUCCESS &&
      below.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices, devices, NULL) ==
          CL_SUCCESS)
    below.clGetDeviceInfo(devices[0], CL_DEVICE_GLOBAL_MEM_SIZE, sizeof bytes, &bytes, NULL);
  shim_process->owner->device_bytes = bytes;
}

static void count(uintptr_t handle, sd_resource resource, size_t bytes, shim_caller caller) {
  if (!handle || !shim_counts) return;
  if (resource == SD_RESOURCE_CL_BUFFER && !bytes) {
    below.clGetMemObjectInfo((cl_mem)handle, CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
    if (shim_process->generation && !shim_process->owner->device_bytes)
      learn_device_memory((cl_mem)handle);
  }
  SHIM_ENTER(counting);
  if (counting) shim_object_add(handle, shim_site(resource, caller), bytes, 1);
}

#define CREATORS(X)                                                                                \
  X(clCreateBuffer, BUFFER)                                                                        \
  X(clCreateBufferWithProperties, BUFFER)                                                          \
  X(clCreateSubBuffer, BUFFER)                                                                     \
  X(clCreateImage, BUFFER)                                                                         \
  X(clCreateImage2D, BUFFER)                                                                       \
  X(clCreateImage3D, BUFFER)                                                                       \
  X(clCreateImageWithProperties, BUFFER)                                                           \
  X(clCreatePipe, BUFFER)                                                                          \
  X(clCreateCommandQueue, QUEUE)                                                                   \
  X(clCreateCommandQueueWithProperties, QUEUE)                                                     \
  X(clCreateUserEvent, EVENT)                                                                      \
  X(clCreateProgramWithSource, PROGRAM)                                                            \
  X(clCreateProgramWithBinary, PROGRAM)                                                            \
  X(clCreateProgramWithBuiltInKernels, PROGRAM)                                                    \
  X(clCreateProgramWithIL, PROGRAM)                                                                \
  X(clLinkProgram, PROGRAM)                                                                        \
  X(clCreateKernel, KERNEL)                                                                        \
  X(clCloneKernel, KERNEL)                                                                         \
  X(clCreateContext, CONTEXT)                                                                      \
  X(clCreateContextFromType, CONTEXT)                                                              \
  X(clCreateSampler, SAMPLER)                                                                      \
  X(clCreateSamplerWithProperties, SAMPLER)
#define DEFINE_CREATOR(name, type)                                                                 \
  static uintptr_t on_##name(SHIM_ANY_PARAMETERS) {                                                \
    uintptr_t handle = PASS_ON(name);                                                              \
    count(handle, SD_RESOURCE_CL_##type, 0, SHIM_CALLER);                                          \
    return handle;                                                                                 \
  }
CREATORS(DEFINE_CREATOR)

// With the argument that receives the event, and whether the call succeeded.
#define OK ((cl_int)result == CL_SUCCESS)
#define COMMANDS(X)                                                                                \
  X(clEnqueueReadBuffer, a9, OK)                                                                   \
  X(clEnqueueWriteBuffer, a9, OK)                                                                  \
  X(clEnqueueCopyBuffer, a9, OK)                                                                   \
  X(clEnqueueFillBuffer, a9, OK)                                                                   \
  X(clEnqueueReadBufferRect, a14, OK)                                                              \
  X(clEnqueueWriteBufferRect, a14, OK)                                                             \
  X(clEnqueueCopyBufferRect, a13, OK)                                                              \
  X(clEnqueueReadImage, a11, OK)                                                                   \
  X(clEnqueueWriteImage, a11, OK)                                                                  \
  X(clEnqueueCopyImage, a9, OK)                                                                    \
  X(clEnqueueFillImage, a8, OK)                                                                    \
  X(clEnqueueCopyImageToBuffer, a9, OK)                                                            \
  X(clEnqueueCopyBufferToImage, a9, OK)                                                            \
  X(clEnqueueMapBuffer, a9, result)                                                                \
  X(clEnqueueMapImage, a11, result)                                                                \
  X(clEnqueueUnmapMemObject, a6, OK)                                                               \
  X(clEnqueueMigrateMemObjects, a7, OK)                                                            \
  X(clEnqueueNDRangeKernel, a9, OK)                                                                \
  X(clEnqueueTask, a5, OK)                                                                         \
  X(clEnqueueNativeKernel, a10, OK)                                                                \
  X(clEnqueueMarker, a2, OK)                                                                       \
  X(clEnqueueMarkerWithWaitList, a4, OK)                                                           \
  X(clEnqueueBarrierWithWaitList, a4, OK)                                                          \
  X(clEnqueueSVMMemcpy, a8, OK)                                                                    \
  X(clEnqueueSVMMemFill, a8, OK)                                                                   \
  X(clEnqueueSVMMap, a8, OK)                                                                       \
  X(clEnqueueSVMUnmap, a5, OK)                                                                     \
  X(clEnqueueSVMMigrateMem, a8, OK)
#define DEFINE_COMMAND(name, event, succeeded)                                                     \
  static uintptr_t on_##name(SHIM_ANY_PARAMETERS) {                                                \
    uintptr_t result = PASS_ON(name);                                                              \
    if ((succeeded) && (event))                                                                    \
      count(*(uintptr_t *)(event), SD_RESOURCE_CL_EVENT, 0, SHIM_CALLER);                          \
    return result;                                                                                 \
  }
COMMANDS(DEFINE_COMMAND)

#define TYPES(X) X(MemObject) X(CommandQueue) X(Event) X(Program) X(Kernel) X(Context) X(Sampler)
// Released first: once the call returns, the handle may already be a new object's.
#define DEFINE_REFERENCES(type)                                                                    \
  static uintptr_t on_clRetain##type(SHIM_ANY_PARAMETERS) {                                        \
    shim_object_retain(a1);                                                                        \
    return PASS_ON(clRetain##type);                                                                \
  }                                                                                                \
  static uintptr_t on_clRelease##type(SHIM_ANY_PARAMETERS) {                                       \
    shim_object_release(a1);                                                                       \
    return PASS_ON(clRelease##type);                                                               \
  }
TYPES(DEFINE_REFERENCES)

static cl_int create_kernels(cl_program program, cl_uint room, cl_kernel *kernels, cl_uint *made) {
  cl_uint unwanted = 0;
  if (!made) made = &unwanted;
  cl_int result = below.clCreateKernelsInProgram(program, room, kernels, made);
  for (cl_uint i = 0; result == CL_SUCCESS && kernels && i < *made; i++)
    count((uintptr_t)kernels[i], SD_RESOURCE_CL_KERNEL, 0, SHIM_CALLER);
  return result;
}

static void *allocate_shared(cl_context context, cl_svm_mem_flags flags, size_t size,
                             cl_uint alignment) {
  void *block = below.clSVMAlloc(context, flags, size, alignment);
  count((uintptr_t)block, SD_RESOURCE_CL_BUFFER, size, SHIM_CALLER);
  return block;
}

static void free_shared(cl_context context, void *block) {
  shim_object_release((uintptr_t)block);
  below.clSVMFree(context, block);
}

// With a function of its own to free the blocks, the program calls clSVMFree itself.
static uintptr_t on_clEnqueueSVMFree(SHIM_ANY_PARAMETERS) {
  for (cl_uint i = 0; a3 && !a4 && i < (cl_uint)a2; i++) shim_object_release(((uintptr_t *)a3)[i]);
  uintptr_t result = PASS_ON(clEnqueueSVMFree);
  if (OK && a8) count(*(uintptr_t *)a8, SD_RESOURCE_CL_EVENT, 0, SHIM_CALLER);
  return result;
}

SHIM_EXPORT cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *needed) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (name != CL_LAYER_API_VERSION || (value && size < sizeof version)) return CL_INVALID_VALUE;
  if (value) memcpy(value, &version, sizeof version);
  if (needed) *needed = sizeof version;
  return CL_SUCCESS;
}

#define INSTALL(name, ...) layer.name = (__typeof__(layer.name))(void (*)(void))on_##name;
#define INSTALL_REFERENCES(type) INSTALL(clRetain##type, ) INSTALL(clRelease##type, )

SHIM_EXPORT cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *target, cl_uint *own_entries,
                               const cl_icd_dispatch **own) {
  const cl_uint known = sizeof layer / sizeof(void *);
  if (!target || !own_entries || !own || !shim_counts) return CL_INVALID_VALUE;
  // A second loader in the process, as some Python packages bring, must not take over the first's.
  static const cl_icd_dispatch *first_target;
  if (first_target && first_target != target) return CL_INVALID_VALUE;
  first_target = target;
  *own_entries = entries < known ? entries : known;
  memcpy(&below, target, *own_entries * sizeof(void *));
  layer = below;
  CREATORS(INSTALL)
  COMMANDS(INSTALL)
  TYPES(INSTALL_REFERENCES)
  INSTALL(clEnqueueSVMFree, )
  layer.clCreateKernelsInProgram = create_kernels;
  layer.clSVMAlloc = allocate_shared;
  layer.clSVMFree = free_shared;
  *own = &layer;
  shim_set_flags(SD_OWNER_OPENCL_LAYER);
  return CL_SUCCESS;
}
