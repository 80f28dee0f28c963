#include "fuzz/triage/minimise.h"

// An operation and its operands are a few bytes that can only go together, from any offset.
enum { OPERATION_BYTES_MAX = 4 };

typedef struct minimiser {
  sd_buffer *input;
  sd_still_fails still_fails;
  void *context;
  sd_deadline deadline;
} minimiser;

static bool try_without(const minimiser *self, size_t start, size_t size) {
  sd_buffer *input = self->input;
  SD_AUTO_BUFFER candidate = {0};
  sd_buffer_append(&candidate, input->data, start);
  sd_buffer_append(&candidate, input->data + start + size, input->size - start - size);
  if (candidate.failed || !self->still_fails(self->context, sd_buffer_bytes(&candidate)))
    return false;
  sd_buffer shorter = candidate;
  candidate = *input;
  *input = shorter;
  return true;
}

// From the end, where most of what does not matter is.
static void remove_runs(const minimiser *self, size_t size) {
  size_t stride = size <= OPERATION_BYTES_MAX ? 1 : size;
  for (size_t end = self->input->size; end >= size && !sd_deadline_passed(self->deadline);)
    end -= try_without(self, end - size, size) ? size : stride;
}

void sd_minimise(sd_buffer *input, sd_still_fails still_fails, void *context,
                 sd_deadline deadline) {
  minimiser self = {input, still_fails, context, deadline};
  for (size_t size = input->size / 2; size > OPERATION_BYTES_MAX; size /= 2)
    remove_runs(&self, size);
  for (size_t before = SIZE_MAX; input->size < before;) {
    before = input->size;
    for (size_t size = OPERATION_BYTES_MAX; size > 0; size--) remove_runs(&self, size);
  }
}
