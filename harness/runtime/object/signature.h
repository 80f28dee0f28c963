// signature.h: functions whose arguments are checked, and that say which of them they consume.
#pragma once

#include "runtime/object/function.h"

enum { MRT_PARAMETERS_MAX = 16 };

typedef enum mrt_passing {
  MRT_BORROWED, // the code retains the object if it keeps it
  MRT_CONSUMED, // the code is given a reference, which it must keep or release, even if it fails
} mrt_passing;

// The code receives exactly `kind`: an int is converted for MRT_FLOAT and MRT_BOOL, a bool for
// MRT_INT, a string for MRT_TEXT and a blob for MRT_BYTES.
typedef struct mrt_parameter {
  const char *name;
  mrt_kind kind;
  const mrt_type *type; // for MRT_OBJECT; NULL accepts any object
  mrt_passing passing;  // for MRT_OBJECT
  bool nullable;        // null is accepted too
} mrt_parameter;

// The parameters end at the first one without a name.
typedef struct mrt_signature {
  const char *name;
  mrt_parameter parameters[MRT_PARAMETERS_MAX];
} mrt_signature;

// Makes a function that checks its arguments against `signature` before it runs `code`. Whatever
// the signature says, callers of mrt_call keep their references. Borrows `signature` for the life
// of the function and retains `environment`. On success the caller owns one reference in *out.
SD_MUST_USE sd_status mrt_function_new_typed(const mrt_signature *signature, mrt_code *code,
                                             void *environment, mrt_function **out, sd_error *err);
