// builder.h: compiles candidates in worker processes. Use a builder from one thread at a time.
#pragma once

#include "runtime/measure/trial.h"

typedef struct mrt_builder_options {
  mrt_worker_pool_options pool;
  double timeout_s; // for each candidate
  // C becomes a shared library for the CPU. OpenCL C only gets its defines: the device compiles it.
  DLDeviceType device_type;
  // The compiler and its flags, ending with NULL. "-shared -fPIC", the files and "-lm" are added.
  const char *const *compiler;
  // A registered function to use in place of all that, or NULL. It takes the source with its
  // defines, the compiler as an array, and a folder for temporary files, and returns a blob. With
  // a NULL compiler the array is empty and there is no folder.
  const char *compile_function;
} mrt_builder_options;

// A worker for each processor, and "cc -O3".
mrt_builder_options mrt_builder_defaults(void);

typedef struct mrt_builder mrt_builder;

// Borrows `options` for this call only. SD_ABSENT if there is no such compiler.
SD_MUST_USE sd_status mrt_builder_new(const mrt_builder_options *options, mrt_builder **out,
                                      sd_error *err);
// Stops the workers and their compilers, and removes every temporary file. Accepts NULL.
void mrt_builder_free(mrt_builder *builder);
SD_DEFINE_AUTO(mrt_builder, mrt_builder_free)

// Builds one batch, in fresh workers, and blocks until that is done. Each pending trial without an
// artifact gets one, or ends as a build error or timeout. The call itself fails only for a cause
// that is no candidate's, such as an initializer that fails or a function that a worker lacks.
SD_MUST_USE sd_status mrt_builder_build(mrt_builder *builder, mrt_trial *trials, size_t count,
                                        const mrt_progress *progress, sd_error *err);
