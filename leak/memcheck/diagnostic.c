#include "leak/memcheck/diagnostic.h"

#include <inttypes.h>
#include <stdarg.h>

enum { FINDINGS_MAX = 1000, STACKS_MAX = 8, PIDS_MAX = 64, NAMING_DEPTH = 3, LINES_MAX = 20 };

static const struct {
  const char *name, *kind, *headline, *first_title, *advice;
} classes[] = {
    [SD_DIAGNOSTIC_USE_AFTER_FREE] =
        {"use-after-free", "memory-error", "Use after free", "used here",
         "Keep a reference for as long as the block is used, or clear the "
         "pointer where the block is freed."},
    [SD_DIAGNOSTIC_DOUBLE_FREE] =
        {"double-free", "memory-error", "Double free", "freed again here",
         "Give the block one owner: look for a borrowed reference that is "
         "released as if it were owned."},
    [SD_DIAGNOSTIC_BAD_FREE] =
        {"bad-free", "memory-error", "Invalid free", "wrongly freed here",
         "Free the address that the allocator returned, with the matching call."},
    [SD_DIAGNOSTIC_BAD_ACCESS] = {"bad-access", "memory-error", "Invalid memory access",
                                  "used here",
                                  "Check the pointer, the index and the size of the block."},
    [SD_DIAGNOSTIC_UNINITIALISED] = {"uninitialised", "memory-error",
                                     "Use of an uninitialised value", "used here",
                                     "Initialise the value on every path, padding too."},
    [SD_DIAGNOSTIC_UNDEFINED] = {"undefined", "memory-error", "Undefined behaviour",
                                 "happened here", "Check the operands before the operation."},
    [SD_DIAGNOSTIC_LOST] =
        {"lost", "lost-memory", "Lost memory allocated", SD_TITLE_ALLOCATED,
         "Free the block on every path, the failing ones too, and look for a cycle "
         "of counted references."},
    [SD_DIAGNOSTIC_RACE] = {"race", "data-race", "Data race", "accessed here",
                            "Guard both accesses with one lock, or make them atomic."},
    [SD_DIAGNOSTIC_LOCK_ORDER] = {"lock-order", "data-race", "Locks taken in opposite orders",
                                  "locked here", "Take these locks in one order everywhere."},
    [SD_DIAGNOSTIC_THREAD_MISUSE] = {"thread-misuse", "data-race", "Misuse of a lock or thread",
                                     "happened here",
                                     "Check who owns the lock or thread at this call."},
    [SD_DIAGNOSTIC_CRASH] = {"crash", "crash", "Crash", "crashed here",
                             "Start from the innermost frame of your own code."},
    [SD_DIAGNOSTIC_TIMEOUT] = {"timeout", "timeout", "Timeout", "was running here",
                               "Look for a loop or a wait without a bound on this stack."},
    [SD_DIAGNOSTIC_OTHER] = {"other", "memory-error", NULL, "happened here",
                             "Valgrind's manual explains this message."},
};

void sd_diagnostic_free(sd_diagnostic *diagnostic) {
  free(diagnostic->program);
  sd_strings_free(&diagnostic->facts);
  SD_EACH(stack, &diagnostic->stacks) sd_stack_free(stack);
  free(diagnostic->stacks.items);
  *diagnostic = (sd_diagnostic){0};
}

static const char *title_for(const char *caption) {
  if (!caption || strcasestr(caption, "uninitiali")) return caption;
  if (strstr(caption, "freed by") || (strstr(caption, "free'd") && !strstr(caption, "is not")))
    return SD_TITLE_FREED;
  if (strstr(caption, "allocated by") || strstr(caption, "alloc'd")) return SD_TITLE_ALLOCATED;
  return caption;
}

sd_stack *sd_diagnostic_add_stack(sd_diagnostic *diagnostic, const char *caption) {
  const char *title = diagnostic->stacks.count ? title_for(caption) : NULL;
  sd_stack *stack = SD_PUSH(&diagnostic->stacks);
  *stack = (sd_stack){.pid = diagnostic->pid, .title = sd_copy_text(title)};
  return stack;
}

static const sd_stack *stack_titled(const sd_diagnostic *diagnostic, const char *title) {
  SD_EACH(stack, &diagnostic->stacks) {
    if (stack->title && strcmp(stack->title, title) == 0) return stack;
  }
  return NULL;
}

// Valgrind calls every access "invalid", and tells of the free only in a later stack.
static sd_diagnostic_class exact_class(const sd_diagnostic *diagnostic) {
  if (!stack_titled(diagnostic, SD_TITLE_FREED)) return diagnostic->class;
  if (diagnostic->class == SD_DIAGNOSTIC_BAD_ACCESS) return SD_DIAGNOSTIC_USE_AFTER_FREE;
  return diagnostic->class == SD_DIAGNOSTIC_BAD_FREE ? SD_DIAGNOSTIC_DOUBLE_FREE
                                                     : diagnostic->class;
}

static void fingerprint_place(sd_finding *finding, const sd_stack *stack, size_t depth) {
  const sd_frame *frame = sd_stack_own_frame(stack);
  if (frame && frame->function) {
    sd_fingerprint_add_stack(finding, stack, depth);
    return;
  }
  // Without names, only the place itself keeps two causes apart.
  SD_EACH(nameless, &stack->frames) {
    if (sd_frame_is_own_code(nameless) && depth-- > 0) {
      SD_AUTO_FREE char *place = sd_frame_describe(nameless);
      sd_fingerprint_add(finding, place);
    }
    if (depth == 0) break;
  }
}

static bool has_function(const sd_stack *stack, const char *function) {
  SD_EACH(frame, &stack->frames) {
    if (frame->function && strcmp(frame->function, function) == 0) return true;
  }
  return false;
}

// Who called the function in which two stacks part says nothing more about the error.
static size_t depth_to_parting(const sd_stack *stack, const sd_stack *other) {
  size_t depth = 0;
  SD_EACH(frame, &stack->frames) {
    if (!frame->function || !sd_frame_is_own_code(frame)) continue;
    if (++depth == NAMING_DEPTH || (other && has_function(other, frame->function))) return depth;
  }
  return NAMING_DEPTH;
}

// An early free has many victims, so it is named by the block and not by who trips over it.
static void fingerprint(sd_finding *finding, const sd_diagnostic *diagnostic,
                        sd_diagnostic_class class) {
  const sd_stack *first = diagnostic->stacks.items;
  const sd_stack *freed = stack_titled(diagnostic, SD_TITLE_FREED);
  const sd_stack *allocated = stack_titled(diagnostic, SD_TITLE_ALLOCATED);
  const char *name = freed ? "freed" : classes[class].name, *former_name = name;
  if (class == SD_DIAGNOSTIC_OTHER && !freed) {
    name = diagnostic->checkers_kind;
    former_name = classes[SD_DIAGNOSTIC_BAD_ACCESS].name;
  }
  sd_fingerprint_add(finding, name);
  if (freed) {
    fingerprint_place(finding, freed, depth_to_parting(freed, allocated));
    if (allocated) fingerprint_place(finding, allocated, depth_to_parting(allocated, freed));
  } else if (class == SD_DIAGNOSTIC_RACE) {
    for (size_t i = 0; i < 2 && i < diagnostic->stacks.count; i++)
      fingerprint_place(finding, &first[i], 1);
  } else if (diagnostic->stacks.count) {
    fingerprint_place(finding, first, depth_to_parting(first, allocated));
  }
  sd_finding_add_former_fingerprint(finding, finding->fingerprint - finding->fallback_terms -
                                                 sd_former_text_term(name) +
                                                 sd_former_text_term(former_name));
}

static char *place_of(const sd_stack *stack) {
  return sd_frame_describe(stack ? sd_stack_own_frame(stack) : NULL);
}

static char *summarise(const sd_diagnostic *diagnostic, sd_diagnostic_class class) {
  SD_AUTO_BUFFER text = {0};
  SD_AUTO_FREE char *place = place_of(diagnostic->stacks.count ? diagnostic->stacks.items : NULL);
  if (class == SD_DIAGNOSTIC_OTHER)
    return sd_format("%s, in %s.", diagnostic->facts.items[0], place);
  sd_buffer_printf(&text, "%s in %s", classes[class].headline, place);
  const sd_stack *freed = stack_titled(diagnostic, SD_TITLE_FREED);
  const sd_stack *allocated = stack_titled(diagnostic, SD_TITLE_ALLOCATED);
  if (freed || allocated) {
    SD_AUTO_FREE char *other = place_of(freed ? freed : allocated);
    sd_buffer_printf(&text, ", of a block %s in %s", freed ? "freed" : "allocated", other);
  } else if (class == SD_DIAGNOSTIC_RACE && diagnostic->stacks.count > 1) {
    SD_AUTO_FREE char *other = place_of(&diagnostic->stacks.items[1]);
    sd_buffer_printf(&text, " with %s", other);
  } else if (class == SD_DIAGNOSTIC_LOST) {
    sd_buffer_printf(&text, ": %" PRId64 " bytes in %" PRId64 " block%s", diagnostic->lost_bytes,
                     diagnostic->lost_blocks, diagnostic->lost_blocks == 1 ? "" : "s");
  }
  return sd_format("%s.", sd_buffer_text(&text));
}

static void describe(sd_finding *finding, const sd_diagnostic *diagnostic,
                     sd_diagnostic_class class) {
  finding->summary = summarise(diagnostic, class);
  finding->advice = sd_copy_text(classes[class].advice);
  finding->culprit_pid = diagnostic->pid;
  finding->culprit_name = sd_copy_text(diagnostic->program);
  sd_strings_add_all(&finding->seen, sd_strings_argv(&diagnostic->facts));
  SD_EACH(stack, &diagnostic->stacks) {
    bool first = stack == diagnostic->stacks.items;
    sd_finding_add_stack(finding, stack, first ? classes[class].first_title : NULL);
  }
  sd_json_set_text(finding->details, "error", classes[class].name);
  sd_json_set(finding->details, "pids", json_array());
  if (class != SD_DIAGNOSTIC_LOST) return;
  json_t *lost = sd_json_set(finding->details, "lost", json_object());
  sd_json_set_integer(lost, "bytes", diagnostic->lost_bytes);
  sd_json_set_integer(lost, "blocks", diagnostic->lost_blocks);
}

static void add_new_place(sd_finding *finding, const sd_stack *stack, const char *title) {
  SD_AUTO_FREE char *place = place_of(stack);
  SD_EACH(known, &finding->stacks) {
    SD_AUTO_FREE char *known_place = place_of(known);
    if (strcmp(place, known_place) == 0) return;
  }
  SD_AUTO_FREE char *also = sd_format("also %s", title);
  if (finding->stacks.count < STACKS_MAX) sd_finding_add_stack(finding, stack, also);
}

static void count_process(sd_finding *finding, pid_t pid) {
  json_t *pids = json_object_get(finding->details, "pids");
  size_t count = json_array_size(pids);
  if (!pids || !pid || count >= PIDS_MAX) return;
  for (size_t i = 0; i < count; i++)
    if (json_integer_value(json_array_get(pids, i)) == pid) return;
  sd_json_append(pids, json_integer(pid));
  if (count == 0) return;
  if (count == 1) sd_strings_add(&finding->seen, "%s", "");
  sd_set_text(&finding->seen.items[finding->seen.count - 1], "the same in %zu%s processes",
              count + 1, count + 1 == PIDS_MAX ? " or more" : "");
}

void sd_diagnostic_report(const sd_diagnostic *diagnostic, sd_report *report) {
  sd_diagnostic_class class = exact_class(diagnostic);
  sd_level level = diagnostic->doubtful ? SD_LEVEL_WARNING : SD_LEVEL_ERROR;
  SD_AUTO(sd_finding) *fresh =
      sd_finding_new(classes[class].kind, level, diagnostic->doubtful ? SD_SUSPECTED : SD_PROVEN);
  fingerprint(fresh, diagnostic, class);
  sd_finding *finding = sd_report_find(report, fresh->fingerprint);
  if (!finding) {
    if (report->findings.count >= FINDINGS_MAX) return;
    finding = sd_report_add(report, SD_MOVE(fresh));
    describe(finding, diagnostic, class);
    if (report->findings.count == FINDINGS_MAX)
      sd_strings_add(&report->notes, "only the first %d causes are listed", FINDINGS_MAX);
  } else if (diagnostic->stacks.count) {
    add_new_place(finding, diagnostic->stacks.items, classes[class].first_title);
  }
  if (!diagnostic->doubtful) {
    finding->level = SD_LEVEL_ERROR;
    finding->certainty = SD_PROVEN;
  }
  count_process(finding, diagnostic->pid);
}

void sd_say_once(sd_strings *lines, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char text[1024];
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  SD_EACH(line, lines) {
    if (strcmp(*line, text) == 0) return;
  }
  if (lines->count < LINES_MAX) sd_strings_add(lines, "%s", text);
}
