// module.h: a set of functions, loaded on a device or behind a connection. To load a file on a
// local device, see kernel/load.h.
#pragma once

#include "runtime/object/function.h"

typedef struct mrt_module mrt_module;

// The base of every kind of module.
struct mrt_module {
  mrt_object object;
  // *out starts as NULL, and stays so if there is no such function.
  sd_status (*find)(mrt_module *module, const char *name, sd_deadline deadline, mrt_function **out,
                    sd_error *err);
};
extern const mrt_type mrt_module_type;

// Looks `name` up; "main" is the entry function. On success *out is NULL if there is none, or else
// a reference that the caller owns and that keeps the module loaded.
SD_MUST_USE sd_status mrt_module_find(mrt_module *module, const char *name, sd_deadline deadline,
                                      mrt_function **out, sd_error *err);

// The same, but a missing function is an error.
SD_MUST_USE sd_status mrt_module_function(mrt_module *module, const char *name,
                                          sd_deadline deadline, mrt_function **out, sd_error *err);
