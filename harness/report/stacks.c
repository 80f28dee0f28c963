#include "report/stacks.h"

#include "base/file.h"
#include "report/wording.h"

static bool same_text(const char *a, const char *b) {
  return strcmp(sd_or_empty(a), sd_or_empty(b)) == 0;
}

bool sd_same_frame(const sd_frame *a, const sd_frame *b) {
  return a->line == b->line && (a->function || a->offset == b->offset) &&
         same_text(a->function, b->function) && same_text(a->file, b->file) &&
         same_text(a->module, b->module);
}

static bool same_stack(const sd_stack *a, const sd_stack *b) {
  if (a->frames.count != b->frames.count || !same_text(a->title, b->title)) return false;
  for (size_t i = 0; i < a->frames.count; i++)
    if (!sd_same_frame(&a->frames.items[i], &b->frames.items[i])) return false;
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
  // The stacks of one thread tell a story in their order: used here, freed there.
  for (int rank = 0; rank < 4; rank++) {
    SD_EACH(stack, &finding->stacks) {
      bool is_culprits = !stack->pid || stack->pid == finding->culprit_pid;
      bool is_library_thread =
          stack->tid && stack->tid != finding->stacks.items[0].tid && !sd_stack_user_frame(stack);
      if (rank == 2 * !is_culprits + is_library_thread) add_stack(&out, stack, groups_max);
    }
  }
  return out;
}

void sd_stack_groups_free(sd_stack_groups *groups) { free(groups->groups.items); }

char *sd_describe_stack_group(const sd_stack_group *group) {
  const sd_stack *stack = group->stack;
  SD_AUTO_BUFFER who = {0};
  const sd_frame *line = sd_stack_user_frame(stack);
  if (line) sd_buffer_printf(&who, "%s:%d", sd_base_name(line->file), line->line);
  if (stack->pid) sd_buffer_printf(&who, "%spid %d", who.size ? ", " : "", stack->pid);
  if (stack->tid && stack->tid != stack->pid)
    sd_buffer_printf(&who, "%sthread %d", who.size ? ", " : "", stack->tid);
  if (stack->title) sd_buffer_printf(&who, "%s%s", who.size ? ": " : "", stack->title);
  if (!who.size) sd_buffer_printf(&who, "stack");
  if (group->count > 1) sd_buffer_printf(&who, " (and %zu more like it)", group->count - 1);
  return sd_format("%s", sd_buffer_text(&who));
}
