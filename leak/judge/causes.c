// One cause is one finding: decides which growths are the same leak, and which are only dragged
// along by another, as a FILE is by its descriptor.
#include <fnmatch.h>
#include <math.h>

#include "base/file.h"
#include "leak/judge/growth.h"

enum { CHAIN_DEPTH = 8, COMPARED_MAX = 4000, PARTS_MAX = 8 };
// What Python's object for a file, a thread or a process may take with it.
static const double wrapper_bytes_max = 32768;

// Handles come before the memory that they drag along, and stacks before bare counts.
static int rank_of(const sd_growth *growth) {
  static const int ranks[SD_RESOURCES] = {
      [SD_RESOURCE_CL_BUFFER] = 0,   [SD_RESOURCE_CL_CONTEXT] = 1,     [SD_RESOURCE_CL_QUEUE] = 1,
      [SD_RESOURCE_CL_PROGRAM] = 1,  [SD_RESOURCE_CL_KERNEL] = 2,      [SD_RESOURCE_CL_EVENT] = 2,
      [SD_RESOURCE_CL_SAMPLER] = 2,  [SD_RESOURCE_PROCESS] = 3,        [SD_RESOURCE_TREE] = 4,
      [SD_RESOURCE_THREAD] = 5,      [SD_RESOURCE_TASK] = 6,           [SD_RESOURCE_FILE] = 7,
      [SD_RESOURCE_FD] = 8,          [SD_RESOURCE_MAPPING] = 9,        [SD_RESOURCE_HEAP] = 11,
      [SD_RESOURCE_RESERVATION] = 9, [SD_RESOURCE_LIBRARY] = 10,       [SD_RESOURCE_MAPPED] = 10,
      [SD_RESOURCE_RESIDENT] = 12,   [SD_RESOURCE_PYTHON_OBJECTS] = 11};
  // In Python a block and an arena are two homes for the same objects: the larger leads.
  bool arena = growth->resource == SD_RESOURCE_MAPPING && growth->holder->runs_python;
  return ranks[arena ? SD_RESOURCE_HEAP : growth->resource];
}

static int compare_importance(const void *first, const void *second) {
  const sd_growth *a = first, *b = second;
  if (!a->excuse != !b->excuse) return a->excuse ? 1 : -1;
  if (rank_of(a) != rank_of(b)) return rank_of(a) - rank_of(b);
  if (a->in_bytes != b->in_bytes) return a->in_bytes ? 1 : -1;
  if (sd_growth_rate(a) != sd_growth_rate(b)) return sd_growth_rate(a) > sd_growth_rate(b) ? -1 : 1;
  // By name, so that the same part leads, and gives the fingerprint, in every run.
  for (size_t i = 0; i < a->stack.frames.count && i < b->stack.frames.count; i++) {
    const char *one = a->stack.frames.items[i].function, *other = b->stack.frames.items[i].function;
    int order = strcmp(one ? one : "", other ? other : "");
    if (order) return order;
  }
  return a->holder->pid - b->holder->pid;
}

// The innermost functions of the program's own code, without their lines.
typedef struct chain {
  uint64_t hash; // 0 if there are none
  bool only_main;
} chain;

static chain chain_of(const sd_growth *growth) {
  chain result = {0};
  size_t depth = 0;
  SD_EACH(frame, &growth->stack.frames) {
    bool is_routine = growth->resource == SD_RESOURCE_THREAD && frame == growth->stack.frames.items;
    if (is_routine || !sd_frame_is_own_code(frame) || depth == CHAIN_DEPTH) continue;
    SD_AUTO_FREE char *name =
        frame->function ? sd_copy_text(frame->function) : sd_frame_describe(frame);
    if (depth++ == 0) result.only_main = strcmp(name, "main") == 0;
    result.hash = sd_hash(result.hash + SD_HASH_START, sd_bytes_of(name));
  }
  return result;
}

static bool same_text(const char *a, const char *b) { return a && b && strcmp(a, b) == 0; }

static bool passes_through(const sd_stack *stack, const char *const *patterns) {
  SD_EACH(frame, &stack->frames) {
    for (const char *const *pattern = patterns; *pattern; pattern++)
      if ((frame->function && fnmatch(*pattern, frame->function, 0) == 0) ||
          (frame->module && fnmatch(*pattern, sd_base_name(frame->module), 0) == 0))
        return true;
  }
  return false;
}

// Whether `inner` was acquired during the very call that acquired `outer`.
static bool is_within_call(const sd_growth *inner, const sd_growth *outer) {
  size_t skipped = outer->resource == SD_RESOURCE_THREAD;
  if (outer->stack.frames.count <= skipped) return false;
  const sd_frame *call = &outer->stack.frames.items[skipped];
  SD_EACH(frame, &inner->stack.frames) {
    if (frame->offset == call->offset && same_text(frame->module, call->module)) return true;
  }
  return false;
}

static bool is_on_thread(const sd_growth *growth, const sd_growth *threads) {
  const sd_frame *routine = threads->stack.frames.items;
  SD_EACH(frame, &growth->stack.frames) {
    if (routine && same_text(frame->function, routine->function)) return true;
  }
  return false;
}

static bool points_to(const sd_growth *from, const sd_growth *to) {
  SD_EACH(stack, &from->shares.items[0].series->points_to) {
    if (*stack == to->shares.items[0].series->stack) return true;
  }
  return false;
}

static bool is_memory(const sd_growth *growth) {
  return sd_growth_kind_of(growth) == SD_GROWTH_HEAP ||
         sd_growth_kind_of(growth) == SD_GROWTH_MAPPING;
}

// Python's own frames are not on native stacks, which therefore cannot tell its causes apart.
static bool is_python_memory(const sd_growth *growth) {
  return growth->holder->runs_python &&
         (growth->resource == SD_RESOURCE_HEAP || growth->resource == SD_RESOURCE_MAPPING ||
          growth->resource == SD_RESOURCE_PYTHON_OBJECTS);
}

static bool is_same_leak(const sd_growth *a, chain a_chain, const sd_growth *b, chain b_chain) {
  if (a->suppressed_by || b->suppressed_by || !a->excuse != !b->excuse) return false;
  if (a->holder == b->holder && is_python_memory(a) && is_python_memory(b)) return true;
  if (a->resource != b->resource) return false;
  const sd_series *first = a->shares.items[0].series, *second = b->shares.items[0].series;
  if (first->stack == second->stack)
    return first->stack ||
           (first->type == second->type && strcmp(a->holder->name, b->holder->name) == 0);
  if (a_chain.hash && a_chain.hash == b_chain.hash) return true;
  return a->holder == b->holder && (points_to(a, b) || points_to(b, a));
}

static bool is_dragged_by_nature(const sd_growth *growth, const sd_growth *owner) {
  static const char *const drivers[] = {
      "libOpenCL*", "libpocl*", "lib*-opencl*", "libamdocl*", "libigdrcl*", "lib*OpenCL*", NULL};
  static const char *const loader[] = {"ld-linux*", "dlopen*", NULL};
  static const char *const stream_buffer[] = {"*_IO_file_doallocate", NULL};
  bool from_proc =
      growth->resource == SD_RESOURCE_RESIDENT || growth->resource == SD_RESOURCE_MAPPED;
  switch (sd_growth_kind_of(owner)) {
  case SD_GROWTH_DEVICE: return from_proc || passes_through(&growth->stack, drivers);
  case SD_GROWTH_THREAD:
    return from_proc || growth->resource == SD_RESOURCE_TASK || is_on_thread(growth, owner);
  case SD_GROWTH_FD:
    return passes_through(&growth->stack, stream_buffer) ||
           (from_proc && growth->byte_rate <= wrapper_bytes_max * owner->item_rate);
  case SD_GROWTH_MAPPING:
    if (owner->resource == SD_RESOURCE_LIBRARY) return passes_through(&growth->stack, loader);
    return growth->resource == SD_RESOURCE_LIBRARY ||
           (from_proc && growth->byte_rate <= 2 * owner->byte_rate);
  default: return false;
  }
}

static bool grows_in_step(const sd_growth *growth, const sd_growth *owner) {
  double each = growth->item_rate / owner->item_rate, whole = round(each);
  return whole >= 1 && whole <= PARTS_MAX && fabs(each / whole - 1) < 0.1;
}

// A handle's record and a worker's channels may come from any function, but in a fixed number.
static bool is_part_of(const sd_growth *growth, const sd_growth *owner) {
  if (owner->item_rate <= 0 || !grows_in_step(growth, owner)) return false;
  if (growth->resource == SD_RESOURCE_HEAP)
    return points_to(growth, owner) && growth->byte_rate <= wrapper_bytes_max * owner->item_rate;
  if (owner->resource != SD_RESOURCE_PROCESS && owner->resource != SD_RESOURCE_THREAD) return false;
  // Python's pools of processes have threads that feed them.
  return growth->shares.items[0].series->is_channel ||
         (growth->holder->runs_python && sd_growth_kind_of(growth) == SD_GROWTH_THREAD);
}

// Only downwards in rank, so that no two growths drag each other.
static bool can_drag(const sd_growth *owner, const sd_growth *growth) {
  return rank_of(owner) < rank_of(growth) && (!owner->excuse || growth->excuse);
}

static bool is_dragged(const sd_growth *growth, chain own, const sd_growth *owner, chain owners) {
  if (!can_drag(owner, growth)) return false;
  if (growth->resource == SD_RESOURCE_TREE) return owner->resource == SD_RESOURCE_PROCESS;
  bool made_file = owner->resource == SD_RESOURCE_FILE &&
                   owner->shares.items[0].series->actor == growth->holder->pid;
  if (growth->holder != owner->holder && !made_file) return false;
  if (is_dragged_by_nature(growth, owner) || is_part_of(growth, owner)) return true;
  if (is_python_memory(growth))
    return !is_memory(owner) && growth->byte_rate <= wrapper_bytes_max * owner->item_rate;
  // Whatever main acquires itself has only the trial loop in common.
  return is_within_call(growth, owner) || (own.hash && own.hash == owners.hash && !own.only_main);
}

static size_t leader_of(sd_growth *items, size_t index) {
  while (items[index].cause != index) index = items[index].cause = items[items[index].cause].cause;
  return index;
}

static void unite(sd_growth *items, size_t a, size_t b) {
  a = leader_of(items, a);
  b = leader_of(items, b);
  items[a > b ? a : b].cause = a < b ? a : b;
}

// A record of the program's own that holds a leaked FILE or module is a part of that leak, and so
// are the buffers of a leaked handle's record.
static void join_if_wrapper(sd_growth *items, size_t index, size_t compared) {
  sd_growth *growth = &items[index];
  for (size_t i = 0; i < compared && !growth->dragged; i++) {
    const sd_growth *held = &items[i], *owner = &items[leader_of(items, i)];
    bool linked = points_to(growth, held) ||
                  (is_memory(growth) && points_to(held, growth) && points_to(held, owner));
    growth->dragged =
        held->dragged && held->holder == growth->holder && linked && can_drag(owner, growth);
    if (growth->dragged) growth->cause = i;
  }
}

void sd_group_causes(sd_growths *growths) {
  sd_growth *items = growths->items;
  size_t count = growths->count;
  if (!count) return;
  qsort(items, count, sizeof *items, compare_importance);
  SD_AUTO_FREE chain *chains = sd_alloc(count, sizeof *chains);
  for (size_t i = 0; i < count; i++) {
    items[i].cause = i;
    chains[i] = chain_of(&items[i]);
    for (size_t owner = 0; owner < i && owner < COMPARED_MAX && !items[i].dragged; owner++) {
      items[i].dragged = is_dragged(&items[i], chains[i], &items[owner], chains[owner]);
      if (items[i].dragged) items[i].cause = owner;
    }
  }
  size_t compared = count < COMPARED_MAX ? count : COMPARED_MAX;
  for (size_t i = 0; i < count; i++) join_if_wrapper(items, i, compared);
  for (size_t i = 0; i < count; i++) {
    for (size_t other = 0; other < i && other < compared && !items[i].dragged; other++)
      if (!items[other].dragged && is_same_leak(&items[i], chains[i], &items[other], chains[other]))
        unite(items, i, other);
  }
  for (size_t i = 0; i < count; i++) items[i].cause = leader_of(items, i);
}
