// In Python the unit of a cause is a line of the user's: one line makes objects from many stacks.
#include "leak/judge/growth.h"

const sd_frame *sd_python_frame(const sd_stack *stack) {
  SD_EACH(frame, &stack->frames) {
    if (frame->python) return frame;
  }
  return NULL;
}

const sd_frame *sd_package_frame(const sd_stack *stack) {
  const sd_frame *line = sd_stack_user_frame(stack);
  for (const sd_frame *frame = stack->frames.items; line && frame < line; frame++)
    if (frame->python && frame->file && *frame->file != '<' && sd_frame_is_own_code(frame))
      return frame;
  return NULL;
}

sd_stack sd_from_users_line(const sd_stack *stack) {
  sd_stack view = *stack;
  const sd_frame *line = sd_stack_user_frame(stack);
  size_t skipped = line ? (size_t)(line - stack->frames.items) : 0;
  view.frames.items += skipped;
  view.frames.count -= skipped;
  return view;
}

uint64_t sd_python_line(const sd_stack *stack) {
  if (!sd_python_frame(stack)) return 0;
  sd_stack users = sd_from_users_line(stack);
  sd_place place = sd_stack_place(&users, 1);
  // Two lines of one function may have the same text.
  return (place.names + place.fallback + 2 * (uint64_t)sd_stack_own_frame(stack)->line) | 1;
}

static bool can_merge(const sd_growth *a, const sd_growth *b) {
  return sd_growth_kind_of(a) == sd_growth_kind_of(b) && a->in_bytes == b->in_bytes &&
         a->holder == b->holder && a->axis.x == b->axis.x && a->axis.count == b->axis.count &&
         a->downgrade == b->downgrade && a->suppressed_by == b->suppressed_by;
}

// Frees `part`.
static void merge(sd_growth *whole, sd_growth *part) {
  if (part->shares.items[0].rate > whole->shares.items[0].rate) {
    sd_growth larger = *part;
    *part = *whole;
    *whole = larger;
  }
  whole->byte_rate += part->byte_rate;
  whole->item_rate += part->item_rate;
  whole->object_rate += part->object_rate;
  SD_EACH(share, &part->shares) *SD_PUSH(&whole->shares) = *share;
  sd_growth_free(part);
}

void sd_merge_python_lines(sd_growths *growths) {
  SD_AUTO_FREE uint64_t *lines = sd_alloc(growths->count + 1, sizeof *lines);
  size_t kept = 0;
  SD_EACH(growth, growths) {
    bool is_mergeable = sd_is_heap(growth->resource) || growth->resource == SD_RESOURCE_FILE;
    uint64_t line = is_mergeable ? sd_python_line(&growth->stack) : 0;
    size_t at = line ? 0 : kept;
    while (at < kept && !(lines[at] == line && can_merge(&growths->items[at], growth))) at++;
    if (at < kept) {
      merge(&growths->items[at], growth);
      continue;
    }
    lines[kept] = line;
    growths->items[kept++] = *growth;
  }
  growths->count = kept;
  SD_EACH(growth, growths) sd_growth_sort_shares(growth);
}
