// One cause is one finding: decides which growths are the same leak, and which are only a side
// effect of another, as a FILE is of its descriptor.
#include <fnmatch.h>
#include <math.h>

#include "base/file.h"
#include "leak/judge/growth.h"

enum { CHAIN_DEPTH = 8, COMPARED_MAX = 4000, PARTS_MAX = 8 };
// What the record of a descriptor, a thread or a process may take with it.
static const double wrapper_bytes_max = 32768;
// The same for a Python object that is made on the very line; a file's buffer alone has 128 KiB.
static const double object_bytes_max = 262144;
// What the lines around it may add: a list's entry, a tuple, a small instance.
static const double bookkeeping_bytes_max = 1024;

static int rank_of(const sd_growth *growth) { return sd_words_for(growth->resource)->rank; }

static int compare_importance(const void *first, const void *second) {
  const sd_growth *a = first, *b = second;
  if (!a->downgrade != !b->downgrade) return a->downgrade ? 1 : -1;
  if (rank_of(a) != rank_of(b)) return rank_of(a) - rank_of(b);
  if (a->in_bytes != b->in_bytes) return a->in_bytes ? 1 : -1;
  if (sd_growth_rate(a) != sd_growth_rate(b)) return sd_growth_rate(a) > sd_growth_rate(b) ? -1 : 1;
  // By line and name, so that the same part leads, and gives the fingerprint, in every run. Lines
  // come first, since only some builds of Python have names for their own functions.
  const sd_frame *a_line = sd_stack_user_frame(&a->stack), *b_line = sd_stack_user_frame(&b->stack);
  if (a_line && b_line && a_line->python && b_line->python && a_line->line != b_line->line)
    return a_line->line - b_line->line;
  for (size_t i = 0; i < a->stack.frames.count && i < b->stack.frames.count; i++) {
    const char *one = a->stack.frames.items[i].function, *other = b->stack.frames.items[i].function;
    int order = strcmp(one ? one : "", other ? other : "");
    if (order) return order;
  }
  return a->holder->pid - b->holder->pid;
}

// The innermost functions of the program's own code, without their lines or recursion.
typedef struct chain {
  uint64_t hash; // 0 if there are none
  bool only_main;
  uint64_t line; // in their place, if it has Python frames
} chain;

static chain chain_of(const sd_growth *growth) {
  chain result = {.line = sd_python_line(&growth->stack)};
  if (result.line) return result;
  SD_AUTO_STRINGS names = {0};
  SD_EACH(frame, &growth->stack.frames) {
    bool is_routine = growth->resource == SD_RESOURCE_THREAD && frame == growth->stack.frames.items;
    if (is_routine || !sd_frame_is_own_code(frame) || names.count == CHAIN_DEPTH) continue;
    SD_AUTO_FREE char *name =
        frame->function ? sd_copy_text(frame->function) : sd_frame_describe(frame);
    if (!sd_strings_add_once(&names, name)) continue;
    if (names.count == 1) result.only_main = strcmp(name, "main") == 0;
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
  // All of Python's threads start in the same function.
  if (sd_python_frame(&threads->stack) && sd_stack_user_frame(&growth->stack) &&
      growth->byte_rate > wrapper_bytes_max * threads->item_rate)
    return false;
  const sd_frame *routine = threads->stack.frames.items;
  SD_EACH(frame, &growth->stack.frames) {
    if (routine && same_text(frame->function, routine->function)) return true;
  }
  return false;
}

static bool points_to(const sd_growth *from, const sd_growth *to) {
  for (size_t i = 0; i < from->shares.count && i < PARTS_MAX; i++) {
    // A stray object of a line's may have been reused by another, through Python's free lists.
    bool is_stray = i > 0 && PARTS_MAX * from->shares.items[i].rate < sd_growth_rate(from);
    if (is_stray && from->holder->runs_python) break;
    SD_EACH(stack, &from->shares.items[i].series->points_to) {
      for (size_t j = 0; j < to->shares.count && j < PARTS_MAX; j++)
        if (*stack == to->shares.items[j].series->stack) return true;
    }
  }
  return false;
}

// One list of Python's may hold things that have nothing else to do with one another.
static bool is_record_of(const sd_growth *record, chain own, const sd_growth *field) {
  return (!own.line || sd_per_period(&record->axis, record->item_rate) >= 0.1) &&
         points_to(record, field);
}

// Where Python's frames could not be read, the interpreter's own cannot tell causes apart.
static bool is_nameless_python_memory(const sd_growth *growth, chain own) {
  return growth->holder->runs_python && !own.line && !own.hash && sd_growth_is_memory(growth) &&
         growth->resource != SD_RESOURCE_RESIDENT && growth->resource != SD_RESOURCE_LIBRARY;
}

static bool is_same_leak(const sd_growth *a, chain a_chain, const sd_growth *b, chain b_chain) {
  if (a->suppressed_by || b->suppressed_by || !a->downgrade != !b->downgrade) return false;
  if (a->holder == b->holder && is_nameless_python_memory(a, a_chain) &&
      is_nameless_python_memory(b, b_chain))
    return true;
  if (a->resource != b->resource && !(sd_is_heap(a->resource) && sd_is_heap(b->resource)))
    return false;
  const sd_series *first = sd_growth_series(a), *second = sd_growth_series(b);
  if (first->stack == second->stack)
    return first->stack || ((first->type == second->type || a->resource == SD_RESOURCE_FILE) &&
                            strcmp(a->holder->name, b->holder->name) == 0);
  if (a_chain.line ? a_chain.line == b_chain.line : a_chain.hash && a_chain.hash == b_chain.hash)
    return true;
  // Files in one folder may come from any line.
  return a->holder == b->holder &&
         (a->resource == SD_RESOURCE_FILE
              ? points_to(a, b) || points_to(b, a)
              : is_record_of(a, a_chain, b) || is_record_of(b, b_chain, a));
}

static bool is_side_effect_by_nature(const sd_growth *growth, const sd_growth *owner) {
  static const char *const drivers[] = {SD_DEVICE_LIBRARIES, NULL};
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
  if (sd_is_heap(growth->resource))
    return points_to(growth, owner) && growth->byte_rate <= wrapper_bytes_max * owner->item_rate;
  if (owner->resource != SD_RESOURCE_PROCESS && owner->resource != SD_RESOURCE_THREAD) return false;
  // Python's pools of processes have threads that feed them.
  return sd_growth_series(growth)->is_channel ||
         (growth->holder->runs_python && sd_growth_kind_of(growth) == SD_GROWTH_THREAD);
}

// Only downwards in rank, so that no two growths lead each other.
static bool can_lead(const sd_growth *owner, const sd_growth *growth) {
  return rank_of(owner) < rank_of(growth) && (!owner->downgrade || growth->downgrade);
}

// Whether the standard library made it, as a part of a thread, a process or their channels.
static bool is_worker_plumbing(const sd_growth *growth) {
  static const char *const modules[] = {"*/multiprocessing/*", "*/concurrent/futures/*",
                                        "*/threading.py", "*/subprocess.py", "*/queue.py"};
  SD_EACH(frame, &growth->stack.frames) {
    // The standard library generates code too, such as a named tuple's constructor.
    if (!frame->python || !frame->file || *frame->file == '<') continue;
    if (sd_frame_is_own_code(frame)) return false;
    for (size_t i = 0; i < SD_COUNT(modules); i++)
      if (fnmatch(modules[i], frame->file, 0) == 0) return true;
  }
  return false;
}

static bool is_in_same_function(const sd_growth *a, const sd_growth *b) {
  const sd_frame *first = sd_stack_own_frame(&a->stack), *second = sd_stack_own_frame(&b->stack);
  return first && second && same_text(first->function, second->function) &&
         same_text(first->file, second->file);
}

static bool is_python_side_effect(const sd_growth *growth, chain own, const sd_growth *owner,
                                  chain owners) {
  bool is_same_line = own.line == owners.line;
  // A file stays on the disk with no object, so only the line that opens both joins them.
  if (owner->resource == SD_RESOURCE_FILE && !sd_growth_is_memory(growth))
    return is_same_line && grows_in_step(growth, owner);
  if (!sd_growth_is_memory(growth)) return is_same_line;
  if (owner->in_bytes && owner->resource != SD_RESOURCE_FILE)
    return is_same_line && growth->byte_rate <= owner->byte_rate;
  double each = growth->byte_rate / owner->item_rate;
  if (owner->resource == SD_RESOURCE_FILE) return is_same_line && each <= bookkeeping_bytes_max;
  if (is_same_line) return each <= object_bytes_max;
  if (owner->resource != SD_RESOURCE_FD && is_worker_plumbing(growth))
    return each <= wrapper_bytes_max;
  return each <= bookkeeping_bytes_max && is_in_same_function(growth, owner);
}

static bool is_side_effect_of(const sd_growth *growth, chain own, const sd_growth *owner,
                              chain owners) {
  if (!can_lead(owner, growth)) return false;
  if (growth->resource == SD_RESOURCE_TREE) return owner->resource == SD_RESOURCE_PROCESS;
  bool made_file =
      owner->resource == SD_RESOURCE_FILE && sd_growth_series(owner)->actor == growth->holder->pid;
  if (growth->holder != owner->holder && !made_file) return false;
  if (is_side_effect_by_nature(growth, owner) || is_part_of(growth, owner)) return true;
  // A file on the disk has no object that keeps it.
  double each_max = owner->resource == SD_RESOURCE_FILE ? bookkeeping_bytes_max : wrapper_bytes_max;
  if (is_nameless_python_memory(growth, own))
    return !sd_growth_is_memory(owner) && growth->byte_rate <= each_max * owner->item_rate;
  if (own.line || owners.line) return is_python_side_effect(growth, own, owner, owners);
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
  for (size_t i = 0; i < compared && !growth->is_side_effect; i++) {
    const sd_growth *held = &items[i], *owner = &items[leader_of(items, i)];
    bool linked = points_to(growth, held) || (sd_growth_is_memory(growth) &&
                                              points_to(held, growth) && points_to(held, owner));
    if (linked && sd_python_frame(&growth->stack) &&
        !(owner->item_rate > 0 && grows_in_step(growth, owner)))
      continue;
    growth->is_side_effect =
        held->is_side_effect && held->holder == growth->holder && linked && can_lead(owner, growth);
    if (growth->is_side_effect) growth->cause = i;
  }
}

// A list that only grows belongs with the largest of the things that it holds, or that its function
// makes.
static void join_if_list(sd_growth *items, const chain *chains, size_t index) {
  sd_growth *list = &items[index];
  if (!chains[index].line || list->cause != index || !sd_is_heap(list->resource) ||
      list->suppressed_by || sd_per_period(&list->axis, list->item_rate) >= 0.1)
    return;
  bool holds_pointers_only =
      sd_per_period(&list->axis, list->byte_rate) <= bookkeeping_bytes_max / 16;
  for (size_t i = 0; i < index && i < COMPARED_MAX; i++) {
    const sd_growth *held = &items[i];
    if (held->holder != list->holder || held->suppressed_by ||
        (held->downgrade && !list->downgrade))
      continue;
    if (!points_to(list, held) && !(holds_pointers_only && is_in_same_function(list, held)))
      continue;
    list->cause = i;
    list->is_side_effect =
        held->is_side_effect || !sd_is_heap(held->resource) || list->downgrade != held->downgrade;
    return;
  }
}

static bool holds(const sd_series *array, const sd_growth *growth) {
  SD_EACH(stack, &array->points_to) {
    if (*stack == sd_growth_series(growth)->stack) return true;
  }
  return false;
}

// One native array joins its keys and values, even if it is enlarged too seldom to be a growth.
static void join_by_arrays(sd_growth *items, const chain *chains, size_t count,
                           const sd_lifetime *holder) {
  SD_EACH(each, &holder->series) {
    const sd_series *array = *each;
    if (array->resource != SD_RESOURCE_HEAP || array->points_to.count < 2 ||
        sd_series_latest(array).of[SD_ITEMS] != 1 ||
        array->changes.items[0].amount.of[SD_BYTES] >= sd_series_latest(array).of[SD_BYTES])
      continue;
    for (size_t i = 0, first = count; i < count; i++) {
      const sd_growth *growth = &items[i];
      bool is_plain = !growth->is_side_effect && !growth->downgrade && !growth->suppressed_by;
      if (growth->holder != holder || growth->resource != SD_RESOURCE_HEAP || chains[i].line ||
          !is_plain || !holds(array, growth))
        continue;
      if (first == count) first = i;
      unite(items, first, i);
    }
  }
}

// A smaller, doubtful part of a line's growth is not worth a finding with the same fingerprint.
static void join_if_doubtful_part(sd_growth *items, const chain *chains, size_t index) {
  sd_growth *part = &items[index];
  if (!chains[index].line || part->cause != index || !part->downgrade) return;
  for (size_t i = 0; i < index && i < COMPARED_MAX && !part->is_side_effect; i++) {
    const sd_growth *whole = &items[i];
    part->is_side_effect = chains[i].line == chains[index].line && !whole->suppressed_by &&
                           sd_growth_kind_of(whole) == sd_growth_kind_of(part) &&
                           whole->in_bytes == part->in_bytes &&
                           sd_growth_rate(whole) >= sd_growth_rate(part);
    if (part->is_side_effect) part->cause = i;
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
    for (size_t owner = 0; owner < i && owner < COMPARED_MAX && !items[i].is_side_effect; owner++) {
      items[i].is_side_effect =
          is_side_effect_of(&items[i], chains[i], &items[owner], chains[owner]);
      if (items[i].is_side_effect) items[i].cause = owner;
    }
  }
  size_t compared = count < COMPARED_MAX ? count : COMPARED_MAX;
  for (size_t i = 0; i < count; i++) join_if_wrapper(items, i, compared);
  for (size_t i = 0; i < count; i++) {
    for (size_t other = 0; other < i && other < compared && !items[i].is_side_effect; other++)
      if (!items[other].is_side_effect &&
          is_same_leak(&items[i], chains[i], &items[other], chains[other]))
        unite(items, i, other);
  }
  for (size_t i = 0; i < compared; i++) {
    size_t first = 0;
    while (items[first].holder != items[i].holder) first++;
    if (first == i) join_by_arrays(items, chains, compared, items[i].holder);
  }
  for (size_t i = 0; i < count; i++) join_if_doubtful_part(items, chains, i);
  for (size_t i = 0; i < count; i++) join_if_list(items, chains, i);
  for (size_t i = 0; i < count; i++) items[i].cause = leader_of(items, i);
}
