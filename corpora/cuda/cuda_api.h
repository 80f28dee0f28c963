// The part of CUDA's driver interface that the stand-in has, so that tests need no toolkit.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct object *handle;
typedef uint64_t address;
typedef struct launch_config {
  unsigned grid[3], block[3], shared_bytes;
  handle stream;
} launch_config;

enum { SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, NOT_INITIALIZED };
enum { INVALID_CONTEXT = 201, INVALID_HANDLE = 400, NOT_READY = 600, NOT_SUPPORTED = 801 };
enum { SCHEDULE_SPIN = 1, SCHEDULE_YIELD = 2, SCHEDULE_BLOCKING = 4 };

int cuInit(unsigned flags);
int cuGetProcAddress_v2(const char *name, void **out, int version, uint64_t flags, int *status);
int cuCtxCreate_v4(handle *out, void *parameters, unsigned flags, int device);
int cuCtxDestroy_v2(handle context);
int cuCtxSetCurrent(handle context);
int cuCtxSynchronize(void);
int cuDevicePrimaryCtxRetain(handle *out, int device);
int cuDevicePrimaryCtxRelease_v2(int device);
int cuDevicePrimaryCtxReset_v2(int device);
int cuMemAlloc_v2(address *out, size_t size);
int cuMemAllocPitch_v2(address *out, size_t *pitch, size_t width, size_t height, unsigned element);
int cuMemAllocAsync(address *out, size_t size, handle stream);
int cuMemFree_v2(address memory);
int cuMemFreeAsync(address memory, handle stream);
int cuMemCreate(uint64_t *out, size_t size, const void *properties, uint64_t flags);
int cuMemRelease(uint64_t memory);
int cuMemMap(address start, size_t size, size_t offset, uint64_t memory, uint64_t flags);
int cuMemUnmap(address start, size_t size);
int cuMemHostAlloc(void **out, size_t size, unsigned flags);
int cuMemFreeHost(void *memory);
int cuMemHostRegister_v2(void *memory, size_t size, unsigned flags);
int cuMemHostUnregister(void *memory);
int cuModuleLoadData(handle *out, const void *image);
int cuModuleUnload(handle module);
int cuModuleGetFunction(handle *out, handle module, const char *name);
int cuLibraryLoadData(handle *out, const void *image, void *, void **, unsigned, void *, void **,
                      unsigned);
int cuLibraryUnload(handle library);
int cuStreamCreate(handle *out, unsigned flags);
int cuStreamDestroy_v2(handle stream);
int cuStreamQuery(handle stream);
int cuStreamSynchronize(handle stream);
int cuEventCreate(handle *out, unsigned flags);
int cuEventDestroy_v2(handle event);
int cuEventRecord(handle event, handle stream);
int cuEventSynchronize(handle event);
int cuGraphCreate(handle *out, unsigned flags);
int cuGraphDestroy(handle graph);
int cuGraphInstantiateWithFlags(handle *out, handle graph, uint64_t flags);
int cuGraphExecDestroy(handle graph);
int cuLaunchKernel(handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   handle stream, void **parameters, void **extra);
int cuLaunchHostFunc(handle stream, void (*function)(void *), void *argument);
