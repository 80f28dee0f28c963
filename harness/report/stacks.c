#include "report/stacks.h"

#include "base/file.h"
#include "report/wording.h"

static bool same_text(const char *a, const char *b) {
  return strcmp(sd_or_empty(a), sd_or_empty(b)) == 0;
}

static bool same_frame(const sd_frame *a, const sd_frame *b) {
  return a->line == b->line && (a->function || a->offset == b->offset) &&
         same_text(a->function, b->function) && same_text(a->file, b->file) &&
         same_text(a->module, b->module);
}

static bool same_stack(const sd_stack *a, const sd_stack *b) {
  if (a->frames.count != b->frames.count || !same_text(a->title, b->title)) return false;
  for (size_t i = 0; i < a->frames.count; i++)
    if (!same_frame(&a->frames.items[i], &b->frames.items[i])) return false;
  return true;
}

static void add_stack(sd_stack_groups *out, const sd_stack *stack, size_t groups_max) {
  SD_EACH(group, &out->groups) {
    if (!same_stack(group->stack, stack)) continue;
    group->count += !stack->tid || stack->tid != group->stack->tid;
    return;
  }
  if (out->groups.count < groups_max) *SD_PUSH(&out->groups) = (sd_stack_group){stack, 1};
  else out->left_out++;
}

sd_stack_groups sd_group_stacks(const sd_finding *finding, size_t groups_max) {
  sd_stack_groups out = {0};
  SD_EACH(stack, &finding->stacks) {
    if (!stack->pid || stack->pid == finding->culprit_pid) add_stack(&out, stack, groups_max);
  }
  SD_EACH(stack, &finding->stacks) {
    if (stack->pid && stack->pid != finding->culprit_pid) add_stack(&out, stack, groups_max);
  }
  return out;
}

void sd_stack_groups_free(sd_stack_groups *groups) { free(groups->groups.items); }

char *sd_describe_stack_group(const sd_stack_group *group) {
  const sd_stack *stack = group->stack;
  SD_AUTO_BUFFER who = {0};
  if (stack->pid) sd_buffer_printf(&who, "pid %d", stack->pid);
  if (stack->tid && stack->tid != stack->pid)
    sd_buffer_printf(&who, "%sthread %d", who.size ? ", " : "", stack->tid);
  if (stack->title) sd_buffer_printf(&who, "%s%s", who.size ? ": " : "", stack->title);
  if (!who.size) sd_buffer_printf(&who, "stack");
  if (group->count > 1) sd_buffer_printf(&who, " (and %zu more like it)", group->count - 1);
  return sd_format("%s", sd_buffer_text(&who));
}

static bool repeats(const sd_stack *stack, size_t index) {
  return index > 0 && same_frame(&stack->frames.items[index], &stack->frames.items[index - 1]);
}

// The innermost frame says what the thread is doing, and the library function that the program
// called says why. The interpreter's own frames say nothing, and nor do nameless ones.
static bool is_dull(const sd_stack *stack, size_t index) {
  const sd_frame *frame = &stack->frames.items[index];
  if (index == 0 || !frame->function) return index > 0;
  if (sd_frame_is_own_code(frame)) return false;
  const sd_frame *caller = index + 1 < stack->frames.count ? frame + 1 : NULL;
  return !caller || !caller->function || !sd_frame_is_own_code(caller) ||
         caller->python != frame->python;
}

size_t sd_foldable_frames(const sd_stack *stack, size_t first) {
  bool (*folds)(const sd_stack *, size_t) = is_dull(stack, first) ? is_dull : repeats;
  size_t end = first;
  while (end < stack->frames.count && folds(stack, end)) end++;
  return end - first > 1 ? end - first : 0;
}

char *sd_describe_fold(const sd_stack *stack, size_t first, size_t count) {
  const sd_frame *frames = &stack->frames.items[first];
  if (!is_dull(stack, first)) return sd_format("%zu more calls of the same", count);
  const char *module = frames->module;
  for (size_t i = 1; module && i < count; i++)
    if (!same_text(module, frames[i].module)) module = NULL;
  return sd_format("%zu frames in %s", count, module ? sd_base_name(module) : "libraries");
}
