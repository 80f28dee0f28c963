// host.h: the runtime's side of abi.h. Private to this folder.
#pragma once

#include "runtime/kernel/abi.h"
#include "runtime/object/function.h"

// Stores the host's functions in those pointer variables that the library has, and `module` in its
// context variable.
void mrt_host_bind(void *library, void *module);

// Calls a kernel on this thread, with its reruns.
SD_MUST_USE sd_status mrt_host_call(mrt_abi_kernel *kernel, const mrt_invocation *call,
                                    mrt_value *result, sd_error *err);

// Makes `err` this thread's raised error, and returns what a failed function of the ABI returns.
int mrt_host_raise(const sd_error *err);

// Turns what a kernel or a task returned into a status, taking the error that it raised.
SD_MUST_USE sd_status mrt_host_status(int returned, sd_error *err);

// Frees the scratch memory that is being kept for reuse.
void mrt_host_trim_workspaces(void);
