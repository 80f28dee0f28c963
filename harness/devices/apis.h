// apis.h: the device interfaces that are watched, as tables.
#pragma once

// What is counted: its name in code, in a saved history and in a report; whether findings give
// bytes; and its rank, of which the lower leads a finding.
#define SD_DEVICE_RESOURCES(X)                                                                     \
  X(CL_BUFFER, "cl-buffer", "OpenCL buffers", true, 0)                                             \
  X(CL_QUEUE, "cl-queue", "OpenCL queues", false, 1)                                               \
  X(CL_EVENT, "cl-event", "OpenCL events", false, 2)                                               \
  X(CL_PROGRAM, "cl-program", "OpenCL programs", false, 1)                                         \
  X(CL_KERNEL, "cl-kernel", "OpenCL kernels", false, 2)                                            \
  X(CL_CONTEXT, "cl-context", "OpenCL contexts", false, 1)                                         \
  X(CL_SAMPLER, "cl-sampler", "OpenCL samplers", false, 2)                                         \
  X(CUDA_MEMORY, "cuda-memory", "CUDA device memory", true, 0)                                     \
  X(CUDA_PINNED, "cuda-pinned", "CUDA pinned memory", true, 0)                                     \
  X(CUDA_MODULE, "cuda-module", "CUDA modules", false, 1)                                          \
  X(CUDA_LIBRARY, "cuda-library", "CUDA libraries", false, 1)                                      \
  X(CUDA_STREAM, "cuda-stream", "CUDA streams", false, 1)                                          \
  X(CUDA_EVENT, "cuda-event", "CUDA events", false, 2)                                             \
  X(CUDA_GRAPH, "cuda-graph", "CUDA graphs", false, 1)                                             \
  X(CUDA_GRAPH_EXEC, "cuda-graph-exec", "CUDA executable graphs", false, 1)                        \
  X(CUDA_CONTEXT, "cuda-context", "CUDA contexts", false, 1)

#define SD_DEVICE_ENUMERATOR(name, ...) SD_DEVICE_##name,
typedef enum sd_device_resource { SD_DEVICE_RESOURCES(SD_DEVICE_ENUMERATOR) } sd_device_resource;

// Shell patterns for the file names of each interface's loaders and drivers.
#define SD_OPENCL_LIBRARIES "libpocl*", "lib*-opencl*", "libamdocl*", "libigdrcl*", "lib*OpenCL*"
#define SD_CUDA_DRIVER "libcuda.so"
#define SD_CUDA_LIBRARIES "libcuda.so*"
#define SD_DEVICE_LIBRARIES SD_OPENCL_LIBRARIES, SD_CUDA_LIBRARIES

#define SD_CUDA_PRELOAD "libshakedown-cuda.so"
#define SD_OPENCL_LAYER "libshakedown-opencl.so"
