// registry.h: the process's functions by name. Any thread may call; a forked child inherits them.
#pragma once

#include "runtime/object/signature.h"

// Retains `function` under a copy of `name`, in place of any function of that name.
SD_MUST_USE sd_status mrt_register(const char *name, mrt_function *function, sd_error *err);

// Registers mrt_function_new_typed(signature, code, environment) under the signature's name.
SD_MUST_USE sd_status mrt_register_typed(const mrt_signature *signature, mrt_code *code,
                                         void *environment, sd_error *err);

// Returns a reference that the caller owns, or NULL if nothing has that name.
mrt_function *mrt_registry_find(const char *name);

// The same, but an unknown name is an error.
SD_MUST_USE sd_status mrt_registry_get(const char *name, mrt_function **out, sd_error *err);

// Finds and calls, as mrt_call does; an unknown name is an error.
SD_MUST_USE sd_status mrt_registry_call(const char *name, const mrt_value *args, size_t count,
                                        sd_deadline deadline, mrt_value *result, sd_error *err);

// Returns whether the name was registered. Those who found the function may go on calling it.
bool mrt_registry_remove(const char *name);

void mrt_registry_clear(void);
