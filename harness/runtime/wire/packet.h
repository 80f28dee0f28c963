// packet.h: the requests and replies of an RPC session, in both dialects.
// The raw bytes of a copy are its payload. The codec never touches them, so that they can go
// straight between a socket and a tensor.
#pragma once

#include "runtime/wire/value.h"

typedef enum mrt_rpc_code {
  MRT_RPC_NONE, // a packet of length 0, to be skipped
  MRT_RPC_SHUTDOWN,
  MRT_RPC_INIT_SERVER,
  MRT_RPC_CALL,
  MRT_RPC_RETURN,
  MRT_RPC_EXCEPTION,
  MRT_RPC_COPY_FROM_REMOTE,
  MRT_RPC_COPY_TO_REMOTE,
  MRT_RPC_COPY_ACK,
  MRT_RPC_GET_FUNCTION, // this and the rest are system calls
  MRT_RPC_FREE_HANDLE,
  MRT_RPC_SET_DEVICE,
  MRT_RPC_GET_ATTRIBUTE,
  MRT_RPC_ALLOC_DATA,
  MRT_RPC_FREE_DATA,
  MRT_RPC_SYNC_STREAM,
  MRT_RPC_COPY_AMONG_REMOTE,
  MRT_RPC_ALLOC_TENSOR,
  MRT_RPC_CREATE_STREAM,
  MRT_RPC_FREE_STREAM,
  MRT_RPC_SET_STREAM,
  MRT_RPC_GET_STREAM,
  MRT_RPC_CODE_COUNT,
} mrt_rpc_code;

#define MRT_RPC_VERSION "0.8.0"
#define MRT_RPC_TIMEOUT_PREFIX "RPCSessionTimeoutError: "
enum { MRT_PACKET_LENGTH_SIZE = 8 };

// TVM's name, such as "CallFunc".
const char *mrt_rpc_code_name(mrt_rpc_code code);

typedef struct mrt_packet {
  mrt_rpc_code code;
  uint64_t function;      // CALL
  sd_bytes version;       // INIT_SERVER
  mrt_wire_tensor tensor; // COPY_FROM_REMOTE and COPY_TO_REMOTE
  uint64_t copy_size;     // those two and COPY_ACK
  const mrt_wire_value *values;
  size_t count;
} mrt_packet;

// The raw bytes that follow what the codec reads or writes of this packet.
static inline uint64_t mrt_packet_payload_size(const mrt_packet *packet) {
  bool carries = packet->code == MRT_RPC_COPY_TO_REMOTE || packet->code == MRT_RPC_COPY_ACK;
  return carries ? packet->copy_size : 0;
}

// What a decoder needs besides the bytes.
typedef struct mrt_decoding {
  mrt_dialect dialect;
  uint64_t size_max;      // of a packet without its payload; checked before its bytes are awaited
  mrt_wire_value *values; // where the values go
  size_t capacity;        // MRT_WIRE_VALUES_MAX takes what mrt takes
} mrt_decoding;

// Decodes the packet at the start of `in`, up to its payload, and stores that many bytes in
// *consumed. `out` borrows from `in` and from `how->values`. SD_NEED_MORE, SD_LIMIT or SD_PROTOCOL.
SD_MUST_USE sd_status mrt_packet_decode(sd_bytes in, const mrt_decoding *how, mrt_packet *out,
                                        size_t *consumed, sd_error *err);
// The same for an observer that keeps only the start of a long packet, from its length on: `out`
// has the values that lie wholly within `in`. The length is not checked.
SD_MUST_USE sd_status mrt_packet_peek(sd_bytes in, const mrt_decoding *how, mrt_packet *out,
                                      sd_error *err);
// Appends the packet up to its payload, which the caller sends next.
void mrt_packet_encode(sd_buffer *out, mrt_dialect dialect, const mrt_packet *packet);
void mrt_exception_encode(sd_buffer *out, mrt_dialect dialect, const char *text);

// Whether a system call has the number and kinds of arguments that its code takes. A null stream
// handle passes, and decodes with `handle` 0. Any other packet passes.
SD_MUST_USE sd_status mrt_packet_check_arguments(const mrt_packet *packet, mrt_dialect dialect,
                                                 sd_error *err);

// Tells the dialect from the bytes of the whole reply to InitServer. False if that names none,
// as the reply of a server that speaks both does not.
bool mrt_dialect_of_init_reply(sd_bytes packet, mrt_dialect *out);
// Tells it from the request at the start of `in`. False while that is incomplete, and if it is
// valid in both dialects or in neither.
bool mrt_dialect_of_request(sd_bytes in, mrt_dialect *out);
