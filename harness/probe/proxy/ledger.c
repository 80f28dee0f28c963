#include "probe/proxy/ledger.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "runtime/wire/result.h"

#define SERVER_FUNCTION(name) "tvm.rpc.server." name

const char *sd_remote_resource_kind_name(sd_remote_resource_kind kind) {
  static const char *const names[] = {"buffer", "stream", "function", "module",
                                      "tensor", "object", "file"};
  return names[kind];
}

static sd_remote_resource_key reference_key(uint64_t handle) {
  return (sd_remote_resource_key){handle, .space = SD_REMOTE_OBJECT};
}

static sd_remote_resource_key device_key(sd_remote_resource_kind kind, DLDevice device,
                                         uint64_t handle) {
  return (sd_remote_resource_key){
      handle, (uint64_t)device.device_type << 32 | (uint32_t)device.device_id, kind};
}

static sd_remote_resource_key file_key(const char *name) {
  return (sd_remote_resource_key){sd_hash(SD_HASH_START, sd_bytes_of(name)),
                                  .space = SD_REMOTE_FILE};
}

static unsigned hash_of(const sd_remote_resource_key *key) {
  uint64_t state = key->handle ^ key->device << 3 ^ key->space;
  return (unsigned)sd_random_next(&state);
}

static sd_remote_resource *find(const sd_ledger *ledger, sd_remote_resource_key key) {
  sd_remote_resource *found = NULL;
  HASH_FIND_BYHASHVALUE(hh, ledger->resources, &key, sizeof key, hash_of(&key), found);
  return found;
}

// Looking a function up twice gives the same handle twice, and takes two frees. NULL unless the
// resource is new.
static sd_remote_resource *acquire(sd_ledger *ledger, sd_remote_resource_key key,
                                   sd_remote_resource_kind kind, const sd_request *origin,
                                   const char *name) {
  sd_remote_resource *resource = find(ledger, key);
  if (resource) {
    if (kind != SD_REMOTE_FILE) resource->references++;
    return NULL;
  }
  if (HASH_COUNT(ledger->resources) == SD_LEDGER_RESOURCES_MAX) {
    ledger->overflowed = true;
    return NULL;
  }
  resource = sd_alloc(1, sizeof *resource);
  *resource = (sd_remote_resource){key, kind, .references = 1, .origin = *origin};
  snprintf(resource->name, sizeof resource->name, "%s", name);
  HASH_ADD_BYHASHVALUE(hh, ledger->resources, key, sizeof key, hash_of(&key), resource);
  return resource;
}

static void release(sd_ledger *ledger, sd_remote_resource_key key) {
  sd_remote_resource *resource = find(ledger, key);
  if (!resource || --resource->references > 0) return;
  HASH_DEL(ledger->resources, resource);
  free(resource);
}

void sd_ledger_free(sd_ledger *ledger) {
  sd_remote_resource *next = ledger->resources;
  HASH_CLEAR(hh, ledger->resources);
  while (next) {
    sd_remote_resource *resource = next;
    next = sd_remote_resource_next(resource);
    free(resource);
  }
}

static void note_first_string(const mrt_packet *packet, sd_request *out) {
  for (size_t i = 0; i < packet->count && !*out->text; i++) {
    const mrt_wire_value *value = &packet->values[i];
    if (value->kind != MRT_WIRE_STRING || value->bytes.size == 0) continue;
    size_t size = value->bytes.size < sizeof out->text ? value->bytes.size : sizeof out->text - 1;
    memcpy(out->text, value->bytes.data, size);
  }
}

// Untyped memory is as many bytes as were asked for, whatever type is hinted.
static mrt_wire_tensor plain_bytes(DLDevice device, int64_t size) {
  return (mrt_wire_tensor){.device = device, .dtype = {kDLUInt, 8, 1}, .ndim = 1, .shape = {size}};
}

void sd_ledger_request(sd_ledger *ledger, const mrt_packet *packet, mrt_dialect dialect,
                       sd_request *out) {
  *out = (sd_request){.tensor = packet->tensor};
  if (mrt_packet_check_arguments(packet, dialect, &(sd_error){0}) != SD_OK) return;
  out->code = packet->code;
  const mrt_wire_value *values = packet->values;
  const sd_remote_resource *callee = NULL;
  switch (packet->code) {
  case MRT_RPC_CALL:
    callee = find(ledger, reference_key(packet->function));
    if (callee) memcpy(out->callee, callee->name, sizeof out->callee);
    note_first_string(packet, out);
    break;
  case MRT_RPC_GET_FUNCTION: note_first_string(packet, out); break;
  case MRT_RPC_ALLOC_TENSOR: out->tensor = values[0].tensor; break;
  case MRT_RPC_ALLOC_DATA: out->tensor = plain_bytes(values[0].device, values[1].integer); break;
  case MRT_RPC_CREATE_STREAM: out->tensor.device = values[0].device; break;
  case MRT_RPC_FREE_HANDLE: release(ledger, reference_key(values[0].handle)); break;
  case MRT_RPC_FREE_DATA:
    release(ledger, device_key(SD_REMOTE_BUFFER, values[0].device, values[1].handle));
    break;
  case MRT_RPC_FREE_STREAM:
    release(ledger, device_key(SD_REMOTE_STREAM, values[0].device, values[1].handle));
    break;
  default: break;
  }
}

static void set_tensor(sd_remote_resource *resource, const mrt_wire_tensor *tensor,
                       mrt_dialect dialect) {
  if (!resource) return;
  resource->tensor = *tensor;
  if (resource->kind == SD_REMOTE_STREAM ||
      mrt_wire_tensor_size(tensor, dialect, &resource->size, &(sd_error){0}) != SD_OK)
    resource->size = 0;
}

static bool ends_with(const char *text, const char *end) {
  size_t size = strlen(text);
  return size >= strlen(end) && strcmp(text + size - strlen(end), end) == 0;
}

static void note_files(sd_ledger *ledger, const sd_request *call) {
  const char *name = call->text;
  if (strcmp(call->callee, SERVER_FUNCTION("upload")) == 0) {
    acquire(ledger, file_key(name), SD_REMOTE_FILE, call, name);
  } else if (strcmp(call->callee, SERVER_FUNCTION("remove")) == 0) {
    release(ledger, file_key(name));
  } else if (strcmp(call->callee, SERVER_FUNCTION("load_module")) == 0 &&
             (ends_with(name, ".tar") || ends_with(name, ".o"))) {
    SD_AUTO_FREE char *linked = sd_format("%s.so", name);
    acquire(ledger, file_key(linked), SD_REMOTE_FILE, call, linked);
  }
}

static sd_remote_resource_kind kind_of_result(mrt_wire_kind kind) {
  switch (kind) {
  case MRT_WIRE_FUNCTION: return SD_REMOTE_FUNCTION;
  case MRT_WIRE_MODULE: return SD_REMOTE_MODULE;
  case MRT_WIRE_TENSOR: return SD_REMOTE_TENSOR;
  default: return SD_REMOTE_OBJECT;
  }
}

static void note_result(sd_ledger *ledger, const sd_request *call, const mrt_packet *reply,
                        mrt_dialect dialect) {
  note_files(ledger, call);
  mrt_wire_result result;
  if (mrt_result_decode(reply, dialect, &result, &(sd_error){0}) != SD_OK || !result.owner) return;
  sd_remote_resource_kind kind = kind_of_result(result.value.kind);
  // A module is named by its file, and a kernel or its timer by the name that was looked up.
  bool is_named = kind == SD_REMOTE_MODULE || kind == SD_REMOTE_FUNCTION;
  sd_remote_resource *resource =
      acquire(ledger, reference_key(result.owner), kind, call, is_named ? call->text : "");
  if (kind == SD_REMOTE_TENSOR) set_tensor(resource, &result.value.tensor, dialect);
}

void sd_ledger_reply(sd_ledger *ledger, const sd_request *request, const mrt_packet *reply,
                     mrt_dialect dialect) {
  if (reply->code != MRT_RPC_RETURN) return;
  if (request->code == MRT_RPC_CALL) note_result(ledger, request, reply, dialect);
  if (reply->count != 1 || reply->values[0].kind != MRT_WIRE_HANDLE || !reply->values[0].handle)
    return;
  uint64_t handle = reply->values[0].handle;
  bool is_stream = request->code == MRT_RPC_CREATE_STREAM;
  if (request->code == MRT_RPC_GET_FUNCTION) {
    acquire(ledger, reference_key(handle), SD_REMOTE_FUNCTION, request, request->text);
  } else if (is_stream || request->code == MRT_RPC_ALLOC_TENSOR ||
             request->code == MRT_RPC_ALLOC_DATA) {
    sd_remote_resource_kind kind = is_stream ? SD_REMOTE_STREAM : SD_REMOTE_BUFFER;
    sd_remote_resource_key key = device_key(kind, request->tensor.device, handle);
    set_tensor(acquire(ledger, key, kind, request, ""), &request->tensor, dialect);
  }
}

bool sd_remote_resource_must_be_released(const sd_remote_resource *resource) {
  return resource->kind != SD_REMOTE_FILE &&
         strcmp(resource->name, SERVER_FUNCTION("GetCRTMaxPacketSize")) != 0;
}

const char *sd_request_name(const sd_request *request) {
  if (*request->callee) return request->callee;
  return request->code == MRT_RPC_NONE ? "unknown" : mrt_rpc_code_name(request->code);
}

void sd_request_describe(const sd_request *request, sd_buffer *out) {
  sd_buffer_printf(out, "%s", sd_request_name(request));
  if (*request->text) sd_buffer_printf(out, "(\"%s\")", request->text);
  if (request->tensor.dtype.bits == 0) return;
  sd_buffer_printf(out, " ");
  sd_tensor_describe(&request->tensor, out);
}

void sd_dtype_describe(DLDataType dtype, sd_buffer *out) {
  static const char *const codes[] = {"int",    "uint",    "float", "handle",
                                      "bfloat", "complex", "bool"};
  if (dtype.code < SD_COUNT(codes)) sd_buffer_printf(out, "%s%d", codes[dtype.code], dtype.bits);
  else sd_buffer_printf(out, "type%d_%d", dtype.code, dtype.bits);
  if (dtype.lanes != 1) sd_buffer_printf(out, "x%d", dtype.lanes);
}

void sd_tensor_describe(const mrt_wire_tensor *tensor, sd_buffer *out) {
  sd_dtype_describe(tensor->dtype, out);
  sd_buffer_printf(out, "[");
  for (int i = 0; i < tensor->ndim; i++)
    sd_buffer_printf(out, "%s%" PRId64, i ? "," : "", tensor->shape[i]);
  sd_buffer_printf(out, "]");
}
