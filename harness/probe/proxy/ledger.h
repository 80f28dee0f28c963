// ledger.h: the remote resources that one session holds, worked out from its requests and replies.
// It does no I/O and reads no clock. A ledger owns what it points to; zero is an empty one.
#pragma once

#include <uthash.h>

#include "runtime/wire/packet.h"

enum { SD_LEDGER_RESOURCES_MAX = 100000, SD_NAME_SIZE = 128 };

// What the ledger keeps of a request until the reply comes. Long names are cut.
typedef struct sd_request {
  uint64_t number; // InitServer is 1
  int64_t when_ns;
  mrt_rpc_code code;         // MRT_RPC_NONE if it could not be read
  char callee[SD_NAME_SIZE]; // of a call, if its name is known
  char text[SD_NAME_SIZE];   // the first string argument
  mrt_wire_tensor tensor;    // what it allocates or copies; at least the device of a stream
} sd_request;

typedef enum sd_remote_resource_kind {
  SD_REMOTE_BUFFER,
  SD_REMOTE_STREAM,
  SD_REMOTE_FUNCTION,
  SD_REMOTE_MODULE,
  SD_REMOTE_TENSOR, // one that a function returned
  SD_REMOTE_OBJECT,
  SD_REMOTE_FILE,
} sd_remote_resource_kind;
const char *sd_remote_resource_kind_name(sd_remote_resource_kind kind);

typedef struct sd_remote_resource_key {
  uint64_t handle;
  uint64_t device; // 0 for what FreeHandle releases
  uint64_t space;  // handles that different requests free may be equal
} sd_remote_resource_key;

typedef struct sd_remote_resource {
  sd_remote_resource_key key;
  sd_remote_resource_kind kind;
  uint64_t references;
  char name[SD_NAME_SIZE]; // of a function, module or file; may be empty
  mrt_wire_tensor tensor;  // of a buffer or tensor; a stream's has only the device
  uint64_t size;           // of that, in bytes
  sd_request origin;
  UT_hash_handle hh;
} sd_remote_resource;

typedef struct sd_ledger {
  sd_remote_resource *resources; // oldest first, through sd_remote_resource_next
  bool overflowed;               // some were left out
} sd_ledger;

void sd_ledger_free(sd_ledger *ledger);

// Fills in `out` but for its number and time. A request to free counts at once: the client has done
// its part even if no reply comes.
void sd_ledger_request(sd_ledger *ledger, const mrt_packet *packet, mrt_dialect dialect,
                       sd_request *out);
void sd_ledger_reply(sd_ledger *ledger, const sd_request *request, const mrt_packet *reply,
                     mrt_dialect dialect);

static inline sd_remote_resource *sd_remote_resource_next(const sd_remote_resource *resource) {
  return resource->hh.next;
}
// False for what a correct client may leave: files, and the one function that TVM's never frees.
bool sd_remote_resource_must_be_released(const sd_remote_resource *resource);

// "DevAllocDataWithScope", or for a call the function's name if that is known.
const char *sd_request_name(const sd_request *request);
// Appends `upload("a.so")` or "CopyToRemote float32[2,3]".
void sd_request_describe(const sd_request *request, sd_buffer *out);
// Appends "float32".
void sd_dtype_describe(DLDataType dtype, sd_buffer *out);
// Appends "float32[2,3]".
void sd_tensor_describe(const mrt_wire_tensor *tensor, sd_buffer *out);
