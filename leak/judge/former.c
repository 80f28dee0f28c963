// The fingerprints that a cause had in format 1 of the baseline. Those saw no Python frames, made
// one finding of all the memory of a Python process, and took small objects for their arenas.
#include "leak/judge/growth.h"

// Up to this much memory for each file, thread or process was a part of that one's finding.
static const double wrapper_bytes_max = 32768;
enum { FORMER_DEPTH = 4 };

static void add_own(sd_finding *finding, const sd_growth *growth, const sd_stack *stack) {
  uint64_t sum = sd_former_text_term(sd_growth_kind_name(sd_growth_kind_of(growth))) +
                 sd_former_text_term(sd_growth_what(growth));
  if (stack) sum += sd_former_stack_term(stack, FORMER_DEPTH, false);
  if (!stack || !sd_former_stack_is_named(stack)) sum += sd_former_text_term(growth->holder->name);
  sd_finding_add_former_fingerprint(finding, sum);
}

// Whether the interpreter's innermost function has a name depends on its build and on the call.
static void add_interpreters(sd_finding *finding, const sd_growth *growth, const char *kind,
                             const char *what) {
  uint64_t sum = sd_former_text_term(kind) + sd_former_text_term(what) + sd_former_text_term("");
  sd_finding_add_former_fingerprint(finding, sum);
  sd_finding_add_former_fingerprint(finding, sum + sd_former_text_term(growth->holder->name));
}

static void add_python_memory(sd_finding *finding, const sd_growth *growth) {
  add_own(finding, growth, &growth->stack);
  if (!sd_is_heap(growth->resource)) return;
  if (growth->object_rate > 0) add_interpreters(finding, growth, "mapping-growth", "mappings");
  if (sd_former_stack_term(&growth->stack, FORMER_DEPTH, false) == sd_former_text_term(""))
    add_interpreters(finding, growth, "heap-growth", "heap");
}

static bool is_python_memory(const sd_growth *growth) {
  return growth->holder->runs_python &&
         (sd_is_heap(growth->resource) || growth->resource == SD_RESOURCE_MAPPING);
}

void sd_add_former_fingerprints(sd_finding *finding, const sd_growths *growths, size_t cause,
                                const sd_stack *stack) {
  const sd_growth *lead = &growths->items[cause], *largest = lead;
  add_own(finding, lead, stack);
  if (!is_python_memory(lead)) return;
  SD_EACH(other, growths) {
    if (other->holder != lead->holder) continue;
    if (is_python_memory(other) && other->byte_rate > largest->byte_rate) largest = other;
    if (!sd_growth_is_memory(other) && lead->byte_rate <= wrapper_bytes_max * other->item_rate)
      add_own(finding, other, other->stack.frames.count ? &other->stack : NULL);
  }
  add_python_memory(finding, lead);
  add_python_memory(finding, largest);
}
