// transcript.h: the recorded TVM sessions of corpora/rpc.
#pragma once

#include "runtime/wire/packet.h"

typedef struct transcript {
  sd_buffer requests, replies; // each side's bytes, with the greetings
} transcript;

// A failure is a failed check. `root` is the project's folder.
bool transcript_read(const char *root, mrt_dialect dialect, const char *name, transcript *out);
void transcript_free(transcript *recorded);

// A packet with room for its values.
typedef struct held_packet {
  mrt_packet packet;
  mrt_wire_value values[16];
  sd_bytes head, payload;
} held_packet;

// Both take from the front of *stream, and return false if it holds no whole one.
bool take_greeting(sd_bytes *stream, sd_bytes *out);
bool take_packet(sd_bytes *stream, mrt_dialect dialect, held_packet *out);

bool same_bytes(sd_bytes a, sd_bytes b);
