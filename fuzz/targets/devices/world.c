#include "fuzz/targets/devices/world.h"

#include "runtime/object/census.h"

#include <pthread.h>

// Starting a thread costs as much as fifty other operations.
enum { THREADS_PER_PROGRAM = 3 };

DLDevice device;
const mrt_layout tensor_layout = {{kDLInt, 32, 1}, 1, (const int64_t[]){ELEMENTS}};

void open_device(void) {
  sd_error err;
  if (mrt_device_parse(sd_fuzz_device(), &device, &err) != SD_OK ||
      mrt_device_check(device, &err) != SD_OK)
    sd_fuzz_cannot_run("%s", err.message);
}

void world_begin(world *w) { *w = (world){.current = DEFAULT_STREAM}; }

static bool exists(const world *w, size_t stream) {
  return stream == DEFAULT_STREAM || w->streams[stream].stream;
}

void settle(world *w, size_t stream) {
  stream_slot *slot = &w->streams[stream];
  sd_error err;
  sd_status status = mrt_stream_sync(device, slot->stream, SD_NO_DEADLINE, &err);
  SD_FUZZ_REQUIRE(status == (slot->has_failed ? SD_FAILED : SD_OK), "wrong-result",
                  "a sync ended as %s, after work that %s", sd_status_name(status),
                  slot->has_failed ? "failed" : "succeeded");
  slot->busy = slot->has_failed = false;
}

void claim(world *w, tensor_slot *slot, size_t stream) {
  if (slot->last_stream != stream && w->streams[slot->last_stream].busy)
    settle(w, slot->last_stream);
  slot->last_stream = stream;
  w->streams[stream].busy = true;
}

static const char *name_of(size_t stream) {
  static const char *const names[STREAMS + 1] = {"stream 0", "stream 1", "the default stream"};
  return names[stream];
}

static void select_stream(world *w, size_t index) {
  SD_FUZZ_STEP("make %s current", name_of(index));
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_stream_set(device, w->streams[index].stream, &err), &err);
  w->current = index;
}

void set_stream(void *state, sd_fuzz_input *input) {
  size_t index = sd_fuzz_below(input, STREAMS + 1);
  if (exists(state, index)) select_stream(state, index);
}

void make_stream(void *state, sd_fuzz_input *input) {
  world *w = state;
  size_t choice = sd_fuzz_below(input, 2 * STREAMS);
  size_t index = choice % STREAMS;
  if (exists(w, index) || w->threads_started++ >= THREADS_PER_PROGRAM) return;
  SD_FUZZ_STEP("make stream %zu", index);
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_stream_new(device, &w->streams[index].stream, &err), &err);
  if (choice >= STREAMS) select_stream(w, index); // as most programs do next
}

// A new thread starts on the default stream, whatever others have chosen.
static void *select_and_free(void *stream) {
  mrt_stream *current = NULL;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_stream_current(device, &current, &err), &err);
  SD_FUZZ_REQUIRE(!current, "wrong-result", "a new thread has another thread's current stream");
  SD_FUZZ_REQUIRE_OK(mrt_stream_set(device, stream, &err), &err);
  mrt_release(stream);
  return NULL;
}

static void drop_stream(world *w, size_t index, bool elsewhere) {
  SD_FUZZ_STEP("free stream %zu%s", index, elsewhere ? " on another thread" : "");
  pthread_t thread;
  if (elsewhere && pthread_create(&thread, NULL, select_and_free, w->streams[index].stream) == 0)
    pthread_join(thread, NULL);
  else mrt_release(w->streams[index].stream);
  w->streams[index] = (stream_slot){0};
  if (w->current == index) w->current = DEFAULT_STREAM;
}

void free_stream(void *state, sd_fuzz_input *input) {
  world *w = state;
  size_t index = sd_fuzz_below(input, STREAMS);
  bool elsewhere = sd_fuzz_below(input, 8) == 7;
  if (exists(w, index))
    drop_stream(w, index, elsewhere && w->threads_started++ < THREADS_PER_PROGRAM);
}

void sync_stream(void *state, sd_fuzz_input *input) {
  size_t index = sd_fuzz_below(input, STREAMS + 1);
  if (!exists(state, index)) return;
  SD_FUZZ_STEP("sync %s", name_of(index));
  settle(state, index);
}

void reset_device(void *state, sd_fuzz_input *input) {
  world *w = state;
  SD_FUZZ_STEP("reset the devices");
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_devices_reset(SD_NO_DEADLINE, &err), &err);
  for (size_t i = 0; i <= STREAMS; i++) w->streams[i].busy = w->streams[i].has_failed = false;
  w->current = DEFAULT_STREAM;
}

// A transfer syncs the current stream, and would be the one to report its failure.
static void prepare_transfer(world *w, tensor_slot *slot) {
  if (w->streams[w->current].has_failed) settle(w, w->current);
  claim(w, slot, w->current);
  w->streams[w->current].busy = false;
}

void make_tensor(void *state, sd_fuzz_input *input) {
  world *w = state;
  size_t index = sd_fuzz_below(input, TENSORS);
  int32_t first = sd_fuzz_byte(input);
  tensor_slot *slot = &w->tensors[index];
  SD_FUZZ_STEP("write %d and up to %stensor %zu", first, slot->tensor ? "" : "a new ", index);
  sd_error err;
  if (!slot->tensor) {
    SD_FUZZ_REQUIRE_OK(mrt_tensor_new(device, tensor_layout, &slot->tensor, &err), &err);
    slot->last_stream = w->current;
  }
  prepare_transfer(w, slot);
  for (int32_t i = 0; i < ELEMENTS; i++) slot->content[i] = first + i;
  SD_FUZZ_REQUIRE_OK(
      mrt_tensor_write(slot->tensor, slot->content, sizeof slot->content, SD_NO_DEADLINE, &err),
      &err);
}

void free_tensor(void *state, sd_fuzz_input *input) {
  world *w = state;
  size_t index = sd_fuzz_below(input, TENSORS);
  if (!w->tensors[index].tensor) return;
  SD_FUZZ_STEP("free tensor %zu", index);
  mrt_release(SD_MOVE(w->tensors[index].tensor));
}

static void verify(world *w, size_t index) {
  tensor_slot *slot = &w->tensors[index];
  if (!slot->tensor) return;
  SD_FUZZ_STEP("read tensor %zu", index);
  prepare_transfer(w, slot);
  int32_t read[ELEMENTS];
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_tensor_read(slot->tensor, read, sizeof read, SD_NO_DEADLINE, &err), &err);
  for (size_t i = 0; i < ELEMENTS; i++)
    SD_FUZZ_REQUIRE(read[i] == slot->content[i], "wrong-result", "element %zu is %d, not %d", i,
                    read[i], slot->content[i]);
}

void read_tensor(void *state, sd_fuzz_input *input) {
  verify(state, sd_fuzz_below(input, TENSORS));
}

bool world_is_idle(const world *w) {
  for (size_t i = 0; i <= STREAMS; i++)
    if (w->streams[i].busy) return false;
  return true;
}

void world_check(void *state) {
  const world *w = state;
  MRT_AUTO mrt_stream *current = NULL;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_stream_current(device, &current, &err), &err);
  SD_FUZZ_REQUIRE(current == w->streams[w->current].stream, "wrong-result",
                  "the current stream is not %s", name_of(w->current));
  if (!world_is_idle(w)) return;
  size_t held = 0;
  for (size_t i = 0; i < TENSORS; i++) held += w->tensors[i].tensor != NULL;
  size_t live = mrt_census_count(&mrt_buffer_type);
  SD_FUZZ_REQUIRE(live <= held, "device-growth",
                  "an idle device holds %zu buffers, and the program %zu", live, held);
}

void world_end(world *w) {
  for (size_t i = 0; i < TENSORS; i++) {
    verify(w, i);
    mrt_release(SD_MOVE(w->tensors[i].tensor));
  }
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_stream_set(device, NULL, &err), &err);
  for (size_t i = 0; i < STREAMS; i++)
    if (exists(w, i)) drop_stream(w, i, false);
  settle(w, DEFAULT_STREAM);
}
