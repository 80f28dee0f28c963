// world.h: streams and tensors of the campaign's device, with a model of each.
// The program is a correct user: before it uses a tensor on one stream it syncs the last that did.
#pragma once

#include "fuzz/support/target.h"
#include "runtime/device/memory.h"

enum { STREAMS = 2, DEFAULT_STREAM = STREAMS, TENSORS = 3, ELEMENTS = 4 };

typedef struct stream_slot {
  mrt_stream *stream; // NULL for the default, and for an empty slot
  bool busy;          // it has been given work since its last sync
  bool has_failed;    // its next sync must say so
} stream_slot;

typedef struct tensor_slot {
  mrt_tensor *tensor;
  int32_t content[ELEMENTS];
  size_t last_stream;
} tensor_slot;

typedef struct world {
  stream_slot streams[STREAMS + 1];
  size_t current;
  tensor_slot tensors[TENSORS];
  size_t threads_started;
} world;

extern DLDevice device;
extern const mrt_layout tensor_layout;

// For the target's set_up.
void open_device(void);

void world_begin(world *w);
void world_end(world *w);

// Whether no work is queued anywhere, so that only the program's own references are left.
bool world_is_idle(const world *w);

// The current stream is the model's, and an idle device holds exactly the model's objects.
void world_check(void *state);

// Syncs a stream, and requires a failure to be reported exactly if the model has one.
void settle(world *w, size_t stream);

// Readies a tensor for work on `stream`.
void claim(world *w, tensor_slot *slot, size_t stream);

// Operations that both targets have.
void make_stream(void *state, sd_fuzz_input *input);
void free_stream(void *state, sd_fuzz_input *input);
void set_stream(void *state, sd_fuzz_input *input);
void sync_stream(void *state, sd_fuzz_input *input);
void reset_device(void *state, sd_fuzz_input *input);
void make_tensor(void *state, sd_fuzz_input *input);
void free_tensor(void *state, sd_fuzz_input *input);
void read_tensor(void *state, sd_fuzz_input *input);
