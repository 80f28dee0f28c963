// functions.h: the functions that a session offers besides the registered ones.
#pragma once

#include "runtime/object/signature.h"
#include "runtime/rpc/server/workdir.h"

typedef struct mrt_server_function {
  mrt_signature signature;
  mrt_code *code; // its environment is the session's mrt_workdir; NULL ends a table
  bool untyped;   // the code checks its own arguments
} mrt_server_function;

extern const mrt_server_function mrt_file_functions[]; // tvm.rpc.server.*
extern const mrt_server_function mrt_test_functions[]; // rpc.test.*
