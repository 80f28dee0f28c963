// entries.h: the driver's entry points that are wrapped. A test holds this table to CUDA's headers.
#pragma once

// No signature that is newer than these headers is known.
enum { CUDA_NEWEST_KNOWN = 13000 };

// A row has the exported symbol; the name and first version by which cuGetProcAddress knows it;
// whether its default stream is the thread's own; what we do; to which resource; and a letter for
// each parameter:
//
//   o  receives a handle or address    h  a handle or address     n  a size in bytes
//   p  receives a pitch                s  a stream                t  a name
//   d  a device                        g  a grid or block size    c  a launch's configuration
//   f  a host function                 u  its argument            -  passed on unread
#define CUDA_ONE(X, name, suffix, version, ...) X(name##suffix, name, version, false, __VA_ARGS__)
#define CUDA_TWO(X, name, suffix, version, own_suffix, own_version, ...)                           \
  X(name##suffix, name, version, false, __VA_ARGS__)                                               \
  X(name##suffix##own_suffix, name, own_version, true, __VA_ARGS__)

// clang-format off
#define CUDA_ENTRIES(X) \
  CUDA_ONE(X, cuGetProcAddress, , 11030, looks_up, CONTEXT, "to--") \
  CUDA_ONE(X, cuGetProcAddress, _v2, 12000, looks_up, CONTEXT, "to---") \
  CUDA_ONE(X, cuMemAlloc, _v2, 3020, creates, MEMORY, "on") \
  CUDA_ONE(X, cuMemAllocPitch, _v2, 3020, creates, MEMORY, "op-n-") \
  CUDA_ONE(X, cuMemAllocManaged, , 6000, creates, MEMORY, "on-") \
  CUDA_TWO(X, cuMemAllocAsync, , 11020, _ptsz, 11020, creates_unowned, MEMORY, "ons") \
  CUDA_TWO(X, cuMemAllocFromPoolAsync, , 11020, _ptsz, 11020, creates_unowned, MEMORY, "on-s") \
  CUDA_ONE(X, cuMemFree, _v2, 3020, destroys, MEMORY, "h") \
  CUDA_TWO(X, cuMemFreeAsync, , 11020, _ptsz, 11020, destroys, MEMORY, "hs") \
  CUDA_ONE(X, cuMemCreate, , 10020, creates_physical, MEMORY, "on--") \
  CUDA_ONE(X, cuMemRetainAllocationHandle, , 11000, retains_physical, MEMORY, "oh") \
  CUDA_ONE(X, cuMemRelease, , 10020, releases_physical, MEMORY, "h") \
  CUDA_ONE(X, cuMemMap, , 10020, maps, MEMORY, "hn-h-") \
  CUDA_ONE(X, cuMemUnmap, , 10020, unmaps, MEMORY, "hn") \
  CUDA_ONE(X, cuMemHostAlloc, , 2020, creates, PINNED, "on-") \
  CUDA_ONE(X, cuMemAllocHost, _v2, 3020, creates, PINNED, "on") \
  CUDA_ONE(X, cuMemHostRegister, , 4000, creates, PINNED, "hn-") \
  CUDA_ONE(X, cuMemHostRegister, _v2, 6050, creates, PINNED, "hn-") \
  CUDA_ONE(X, cuMemFreeHost, , 2000, destroys, PINNED, "h") \
  CUDA_ONE(X, cuMemHostUnregister, , 4000, destroys, PINNED, "h") \
  CUDA_ONE(X, cuModuleLoad, , 2000, creates, MODULE, "o-") \
  CUDA_ONE(X, cuModuleLoadData, , 2000, creates, MODULE, "o-") \
  CUDA_ONE(X, cuModuleLoadDataEx, , 2010, creates, MODULE, "o----") \
  CUDA_ONE(X, cuModuleLoadFatBinary, , 2000, creates, MODULE, "o-") \
  CUDA_ONE(X, cuModuleUnload, , 2000, unloads, MODULE, "h") \
  CUDA_ONE(X, cuLibraryLoadData, , 12000, creates_unowned, LIBRARY, "o-------") \
  CUDA_ONE(X, cuLibraryLoadFromFile, , 12000, creates_unowned, LIBRARY, "o-------") \
  CUDA_ONE(X, cuLibraryUnload, , 12000, unloads, LIBRARY, "h") \
  CUDA_ONE(X, cuStreamCreate, , 2000, creates, STREAM, "o-") \
  CUDA_ONE(X, cuStreamCreateWithPriority, , 5050, creates, STREAM, "o--") \
  CUDA_ONE(X, cuGreenCtxStreamCreate, , 12050, creates, STREAM, "o---") \
  CUDA_ONE(X, cuStreamDestroy, , 2000, destroys, STREAM, "h") \
  CUDA_ONE(X, cuStreamDestroy, _v2, 4000, destroys, STREAM, "h") \
  CUDA_ONE(X, cuEventCreate, , 2000, creates, EVENT, "o-") \
  CUDA_ONE(X, cuEventDestroy, , 2000, destroys, EVENT, "h") \
  CUDA_ONE(X, cuEventDestroy, _v2, 4000, destroys, EVENT, "h") \
  CUDA_ONE(X, cuGraphCreate, , 10000, creates, GRAPH, "o-") \
  CUDA_ONE(X, cuGraphClone, , 10000, creates, GRAPH, "o-") \
  CUDA_TWO(X, cuStreamBeginCapture, , 10000, _ptsz, 10000, begins_capture, GRAPH, "s") \
  CUDA_TWO(X, cuStreamBeginCapture, _v2, 10010, _ptsz, 10010, begins_capture, GRAPH, "s-") \
  CUDA_TWO(X, cuStreamBeginCaptureToGraph, , 12030, _ptsz, 12030, begins_capture, GRAPH, "s-----") \
  CUDA_TWO(X, cuStreamEndCapture, , 10000, _ptsz, 10000, ends_capture, GRAPH, "so") \
  CUDA_ONE(X, cuGraphDestroy, , 10000, destroys, GRAPH, "h") \
  CUDA_ONE(X, cuGraphInstantiate, , 10000, creates, GRAPH_EXEC, "o----") \
  CUDA_ONE(X, cuGraphInstantiate, _v2, 11000, creates, GRAPH_EXEC, "o----") \
  CUDA_ONE(X, cuGraphInstantiateWithFlags, , 11040, creates, GRAPH_EXEC, "o--") \
  CUDA_TWO(X, cuGraphInstantiateWithParams, , 12000, _ptsz, 12000, creates, GRAPH_EXEC, "o--") \
  CUDA_ONE(X, cuGraphExecDestroy, , 10000, destroys, GRAPH_EXEC, "h") \
  CUDA_ONE(X, cuCtxCreate, _v2, 3020, creates_context, CONTEXT, "o-d") \
  CUDA_ONE(X, cuCtxCreate, _v3, 11040, creates_context, CONTEXT, "o---d") \
  CUDA_ONE(X, cuCtxCreate, _v4, 12050, creates_context, CONTEXT, "o--d") \
  CUDA_ONE(X, cuCtxDestroy, , 2000, destroys_context, CONTEXT, "h") \
  CUDA_ONE(X, cuCtxDestroy, _v2, 4000, destroys_context, CONTEXT, "h") \
  CUDA_ONE(X, cuCtxDetach, , 2000, destroys_context, CONTEXT, "h") \
  CUDA_ONE(X, cuDevicePrimaryCtxRetain, , 7000, retains_primary, CONTEXT, "od") \
  CUDA_ONE(X, cuDevicePrimaryCtxRelease, , 7000, releases_primary, CONTEXT, "d") \
  CUDA_ONE(X, cuDevicePrimaryCtxRelease, _v2, 11000, releases_primary, CONTEXT, "d") \
  CUDA_ONE(X, cuDevicePrimaryCtxReset, , 7000, resets_primary, CONTEXT, "d") \
  CUDA_ONE(X, cuDevicePrimaryCtxReset, _v2, 11000, resets_primary, CONTEXT, "d") \
  CUDA_ONE(X, cuCtxSetCurrent, , 4000, switches_context, CONTEXT, "-") \
  CUDA_ONE(X, cuCtxPushCurrent, , 2000, switches_context, CONTEXT, "-") \
  CUDA_ONE(X, cuCtxPushCurrent, _v2, 4000, switches_context, CONTEXT, "-") \
  CUDA_ONE(X, cuCtxPopCurrent, , 2000, switches_context, CONTEXT, "-") \
  CUDA_ONE(X, cuCtxPopCurrent, _v2, 4000, switches_context, CONTEXT, "-") \
  CUDA_ONE(X, cuModuleGetFunction, , 2000, names, MODULE, "oht") \
  CUDA_ONE(X, cuLibraryGetKernel, , 12000, names, LIBRARY, "oht") \
  CUDA_ONE(X, cuKernelGetFunction, , 12000, names_alike, LIBRARY, "oh") \
  CUDA_TWO(X, cuLaunchKernel, , 4000, _ptsz, 7000, launches, STREAM, "hgggggg-s--") \
  CUDA_TWO(X, cuLaunchCooperativeKernel, , 9000, _ptsz, 9000, launches, STREAM, "hgggggg-s-") \
  CUDA_TWO(X, cuLaunchKernelEx, , 11060, _ptsz, 11060, launches_configured, STREAM, "ch--") \
  CUDA_TWO(X, cuGraphLaunch, , 10000, _ptsz, 10000, launches_graph, STREAM, "-s") \
  CUDA_TWO(X, cuLaunchHostFunc, , 10000, _ptsz, 10000, queues_function, STREAM, "sfu") \
  CUDA_TWO(X, cuStreamAddCallback, , 5000, _ptsz, 7000, queues_callback, STREAM, "sfu-") \
  CUDA_TWO(X, cuStreamSynchronize, , 2000, _ptsz, 7000, awaits_stream, STREAM, "s") \
  CUDA_TWO(X, cuStreamQuery, , 2000, _ptsz, 7000, awaits_stream, STREAM, "s") \
  CUDA_TWO(X, cuMemcpyDtoH, _v2, 3020, _ptds, 7000, awaits_stream, STREAM, "---") \
  CUDA_TWO(X, cuEventRecord, , 2000, _ptsz, 7000, records_event, EVENT, "hs") \
  CUDA_TWO(X, cuEventRecordWithFlags, , 11010, _ptsz, 11010, records_event, EVENT, "hs-") \
  CUDA_ONE(X, cuEventSynchronize, , 2000, awaits_event, EVENT, "h") \
  CUDA_ONE(X, cuEventQuery, , 2000, awaits_event, EVENT, "h") \
  CUDA_ONE(X, cuCtxSynchronize, , 2000, awaits_context, CONTEXT, "") \
  CUDA_ONE(X, cuCtxSynchronize, _v2, 13000, awaits_context, CONTEXT, "h")
// clang-format on
