// What to try, chosen by what was seen.
#include "leak/judge/growth.h"

// `advice` is NULL where that for the resource still applies.
static const struct {
  const char *reason, *advice;
} downgrades[SD_DOWNGRADES] = {
    [SD_DOWNGRADE_UNEVEN] = {"It did not keep one pace through the second half. It may be a cache "
                             "that is filling up, or a leak on a few trials only.",
                             "Run more trials: a cache levels off, and a leak does not."},
    [SD_DOWNGRADE_REPLACED] =
        {"Workers with this parent and command line are replaced from time to "
         "time, which bounds it."},
    [SD_DOWNGRADE_GARBAGE] =
        {"Most of it is freed in batches, and the rest may be cycles that await "
         "Python's next full collection.",
         "Call gc.collect() in each trial, and see whether it still grows."},
    [SD_DOWNGRADE_RESIDENT] =
        {"No block or mapping grows to match. The program is filling memory that "
         "it took earlier, or its heap is fragmenting.",
         "Look for a large table, pool or arena that is filled as the trials go "
         "by, and check that the machine has room for all of it."},
    [SD_DOWNGRADE_LOG] = {"No files are added, and these grow as slowly as a log does.",
                          "If it is a log, nothing need be done."},
    [SD_DOWNGRADE_RESULTS] = {"This is what a list takes that keeps one result for each trial.",
                              "If it is such a list, nothing need be done."},
    [SD_DOWNGRADE_FREE_LISTS] =
        {"So few small objects may be results that are meant to be kept, or freed ones that Python "
         "holds for reuse.",
         "Run more trials if it matters: what Python holds for reuse levels off."},
    [SD_DOWNGRADE_SMALL] = {"This is less than --min-growth, so it is only a warning."},
    [SD_DOWNGRADE_NO_MARKS] = {
        "Without trials to count, a leak cannot be told from a job that is still "
        "loading or computing.",
        "Give --mark with a pattern for the line that ends each trial."}};

// Whether Python's objects pile up too, at the very line that acquires the cause's lead.
static bool keeps_objects(const sd_growths *growths, size_t cause) {
  uint64_t line = sd_python_line(&growths->items[cause].stack);
  SD_EACH(growth, growths) {
    if (growth->cause == cause && growth->object_rate > 0 && line &&
        sd_python_line(&growth->stack) == line)
      return true;
  }
  return false;
}

// The innermost frame that is an extension's, or ctypes', and lies inside all of Python's.
static const sd_frame *native_callee(const sd_stack *stack) {
  const sd_frame *python = sd_python_frame(stack);
  for (const sd_frame *frame = stack->frames.items; python && frame < python; frame++)
    if (sd_frame_is_own_code(frame) || (frame->module && strstr(frame->module, "/libffi")))
      return frame;
  return NULL;
}

// Whether the user's own extension made the objects, or called the Python function that did.
static bool involves_extension(const sd_stack *stack) {
  const sd_frame *python = sd_python_frame(stack), *end = stack->frames.items + stack->frames.count;
  for (const sd_frame *frame = stack->frames.items; python && frame < end && frame <= python + 1;
       frame++)
    if (!frame->python && sd_frame_is_users(frame)) return true;
  return false;
}

static const char *for_heap(const sd_growth *lead, bool has_objects) {
  const sd_frame *callee = native_callee(&lead->stack);
  if (lead->resource == SD_RESOURCE_PYTHON_OBJECTS && involves_extension(&lead->stack))
    return "A reference keeps these objects alive, and the native code on this stack handles them. "
           "Look there for a missing Py_DECREF, and then for a list or cache that holds them.";
  if (sd_package_frame(&lead->stack))
    return "A package makes this, and something keeps it. Check whether your code keeps what this "
           "line returns; if not, look for a cache or a list of results in the package.";
  if (has_objects || (sd_python_frame(&lead->stack) && !callee))
    return "A reference keeps these objects alive. Find the list, dict, cache or attribute that "
           "holds what this line makes, and bound it or clear it after each trial.";
  if (callee)
    return "The native code that this line calls keeps the memory. Look for a cache of its own, or "
           "for a call that frees it and is not made.";
  if (lead->trend.is_widening || lead->item_rate <= 0)
    return "The same blocks keep getting larger. Find what is appended to them, and bound it or "
           "clear it after each trial.";
  return "Find what keeps these blocks: a cache or list without a bound, a cycle of references, or "
         "a path that does not free. Bound it, or restart the worker after each batch.";
}

static const char *for_resident_memory(const sd_growth *lead) {
  return lead->holder->unseen
             ? "Run it where the shim can see the heap, to learn which stack allocates this and to "
               "rule out fragmentation."
             : "This Python is free-threaded, and its objects show only as resident memory. Run "
               "the "
               "job on an ordinary build to learn which line makes them.";
}

static const char *for_processes(const sd_growth *lead) {
  const char *type = sd_growth_series(lead)->type;
  if (type && strcmp(type, "zombies") == 0)
    return "They have ended, and nobody has waited for them. Wait for every child.";
  if (type && strcmp(type, "orphaned processes") == 0)
    return "Their parent has ended without them. Give each worker a process group of its own, and "
           "kill the whole group.";
  return "Tell each worker to stop when its trial ends, and wait for it. If an object such as a "
         "pool "
         "owns the workers, shut it down and keep no reference to it.";
}

static const char *advice_for(const sd_growth *lead, bool has_objects) {
  static const char drop_it[] = "A reference keeps the Python object that owns it, so Python never "
                                "releases it. Find the list, "
                                "cache or attribute that holds what this line makes, and drop or "
                                "close the object when its trial ends.";
  if (lead->resource == SD_RESOURCE_RESIDENT) return for_resident_memory(lead);
  if (lead->resource == SD_RESOURCE_LIBRARY)
    return "Give each module an owner that unloads it with dlclose.";
  switch (sd_growth_kind_of(lead)) {
  case SD_GROWTH_MAPPING:
    return has_objects ? drop_it : "Unmap the whole of each mapping when its trial ends.";
  case SD_GROWTH_FD: return has_objects ? drop_it : "Close it on every path, the failing ones too.";
  case SD_GROWTH_DEVICE:
    return has_objects ? drop_it
                       : "Match every create and retain with a release, on failing paths too.";
  case SD_GROWTH_THREAD: return "Tell each thread when its work is over, and join or detach it.";
  case SD_GROWTH_PROCESS: return for_processes(lead);
  case SD_GROWTH_FILE:
    if (lead->in_bytes)
      return "The same files keep getting larger. If they are results or a log, keep them outside "
             "the temporary folder; otherwise empty them after each trial.";
    return "Remove each trial's files when it ends, even if the process that made them was killed. "
           "If they are a cache that is meant to stay, keep it outside the temporary folder.";
  default: return for_heap(lead, has_objects);
  }
}

void sd_advise(sd_finding *finding, const sd_growths *growths, size_t cause) {
  const sd_growth *lead = &growths->items[cause];
  const char *advice = downgrades[lead->downgrade].advice;
  finding->advice = sd_copy_text(advice ? advice : advice_for(lead, keeps_objects(growths, cause)));
  if (lead->downgrade) sd_strings_add(&finding->inferred, "%s", downgrades[lead->downgrade].reason);
  if (lead->trend.is_widening && lead->item_rate < 0.1)
    sd_strings_add(&finding->inferred, "It grows in ever rarer, larger steps, as a buffer does "
                                       "that is enlarged whenever it is full.");
}
