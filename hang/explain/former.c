// The fingerprints that a hang had in format 1 of the baseline: a term for each distinct stack of
// its chain, which had Python's frames only if py-spy was there.
#include "hang/explain/explain.h"

enum { FORMER_DEPTH = 2, FORMER_LINKS_MAX = 24 };

typedef struct former_sum {
  uint64_t terms;
  size_t in_interpreter; // stacks of Python threads that had no name to give
} former_sum;

static former_sum sum_chain(const sd_cause *cause, bool with_python) {
  former_sum sum = {0};
  for (size_t i = 0; i < cause->chain.count && i < FORMER_LINKS_MAX; i++) {
    const sd_stack *stack = &cause->chain.items[i].node->thread->stack;
    uint64_t term = sd_former_stack_term(stack, FORMER_DEPTH, with_python);
    bool runs_python = false;
    SD_EACH(frame, &stack->frames) runs_python |= frame->python;
    if (runs_python && term == sd_former_text_term("")) sum.in_interpreter++;
    else if (!sd_repeats_earlier_stack(&cause->chain, i)) sum.terms += term;
  }
  if (!cause->key.node->thread->stack.frames.count)
    sum.terms += sd_former_text_term(cause->culprit->name);
  return sum;
}

// The interpreter's own frames decided which of its stacks were distinct, and we no longer keep
// them.
static void add_each_count(sd_finding *finding, const char *kind, former_sum sum) {
  for (size_t count = sum.in_interpreter ? 1 : 0; count <= sum.in_interpreter; count++)
    sd_finding_add_former_fingerprint(finding, sd_former_text_term(kind) + sum.terms +
                                                   count * sd_former_text_term(""));
}

void sd_add_former_hang_fingerprints(sd_finding *finding, const sd_cause *cause) {
  former_sum native = sum_chain(cause, false);
  add_each_count(finding, finding->kind, native);
  add_each_count(finding, finding->kind, sum_chain(cause, true));
  // The blame used to stop at a thread that only waits for the stuck one.
  SD_EACH(link, &cause->lead_in) {
    uint64_t term = sd_former_stack_term(&link->node->thread->stack, FORMER_DEPTH, true);
    if (term != sd_former_text_term("")) add_each_count(finding, finding->kind, (former_sum){term});
  }
  // Without Python's frames, a queue's own write end passed for a forgotten one.
  if (native.in_interpreter && cause->kind == SD_NO_WAKER &&
      cause->key.node->thread->wait.fds.count)
    add_each_count(finding, "held-open", native);
}
