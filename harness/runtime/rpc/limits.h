// limits.h: what a client and a server refuse. The codec's own limits are in wire/.
#pragma once

#include <stdint.h>

enum {
  MRT_FILE_MAX = 256 << 20,
  MRT_FRAME_MAX = MRT_FILE_MAX + (64 << 10), // a packet without the payload of a copy
  MRT_HANDLES_MAX = 1 << 16,                 // held by one session
};
#define MRT_TENSOR_MAX_DEFAULT (UINT64_C(4) << 30)
