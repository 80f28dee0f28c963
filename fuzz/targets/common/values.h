// values.h: values of every kind that can pass to a kernel, a worker or a server, and come back.
#pragma once

#include "fuzz/support/target.h"
#include "runtime/object/function.h"

// A scalar, text or bytes. It borrows only static memory.
mrt_value pick_value(sd_fuzz_input *input);
// Text may come back as a string, and bytes as a blob.
void require_same_value(mrt_value sent, mrt_value got);

// For a call whose status the model knows. `err` is read only after a failure.
#define REQUIRE_STATUS(call, expected, err) require_status(#call, call, expected, err)
void require_status(const char *call, sd_status status, sd_status expected, const sd_error *err);

void register_code(const char *name, mrt_code *code);
// Returns its first argument.
mrt_code echo;
