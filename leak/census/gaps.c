// What the shim could not count in a process, why, and what the user can do about it.
#include <stdio.h>

#include "leak/binary.h"
#include "leak/census/internal.h"
#include "process/python/layout.h"

const char sd_no_room_for_shim[] =
    "its limit on addresses or data left no room for the shim\n"
    "  Lift ulimit -v and -d, or leave the job 600 MiB more than it needs";
const char sd_no_slot_for_shim[] =
    "the limit on file size left no room for the shim's sparse memory\n"
    "  Lift it with: ulimit -f unlimited";

static const char *why_shim_is_absent(const sd_census *census, const sd_member *process) {
  if (census->no_shim) return census->no_shim;
  if (!census->shared)
    return "it was not started under the shim\n  Start it with: shakedown leak -- COMMAND";
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/exe", process->pid);
  if (sd_binary_inspect(path) == SD_BINARY_STATIC)
    return "it is linked statically\n  Watch a build that is linked dynamically";
  uint32_t slots = census->shared->slot_count;
  if (slots < SD_SLOTS && census->shared->slots_used >= slots) return sd_no_slot_for_shim;
  return "the shim did not load in it\n  Look for another user, a set-id program, a container, or "
         "a parent that had no descriptor to spare";
}

static const char *why_memory_is_unseen(uint32_t flags) {
  if (flags & SD_OWNER_SANITIZED)
    return "it runs under a sanitizer or Valgrind\n  Watch an ordinary build";
  if (flags & SD_OWNER_NO_ROOM) return sd_no_room_for_shim;
  if (flags & SD_OWNER_LOCKS_MEMORY)
    return "it calls mlockall, which would have locked the shim's memory too\n"
           "  Watch a run that does not lock all its memory";
  return "it has an allocator of its own\n  Watch a build that uses glibc's malloc";
}

static void explain_blindness(const sd_census *census, sd_member *process) {
  bool has_slot = process->slot >= 0;
  uint32_t flags = has_slot ? sd_census_flags(census, process) : 0;
  sd_set_text(&process->lifetime->unseen, "only /proc was read, which leaves out %s, because %s",
              has_slot && !(flags & SD_OWNER_ASIDE)
                  ? "small or untouched heap blocks and mappings, and their stacks"
                  : "small or untouched heap blocks and mappings, unjoined threads, "
                    "temporary files, device objects and all stacks",
              has_slot ? why_memory_is_unseen(flags) : why_shim_is_absent(census, process));
}

static void add_note(sd_census *census, const char *lack, const char *reason) {
  SD_AUTO_FREE char *note = sd_format("%s, since %s", lack, reason);
  SD_EACH(known, &census->notes) {
    if (strcmp(*known, note) == 0) return;
  }
  sd_strings_add(&census->notes, "%s", note);
}

static void explain_python(sd_census *census, const sd_member *process, uint32_t flags) {
  static const char frames_and_objects[] =
      "Python frames are missing, and its small objects show only as their arenas grow";
  // Its file may have any name, as the copy in a virtual environment does.
  process->lifetime->runs_python |= (flags & SD_OWNER_PYTHON_FRAMES) != 0;
  process->lifetime->hides_objects = flags & SD_OWNER_PYTHON_FREE_THREADED;
  if (flags & SD_OWNER_PYTHON_DEBUG)
    add_note(census, frames_and_objects, sd_py_why_unreadable(SD_PY_DEBUG_BUILD));
  else if (flags & SD_OWNER_PYTHON_UNKNOWN)
    add_note(census, frames_and_objects, sd_py_why_unreadable(SD_PY_UNKNOWN_BUILD));
  else if (flags & SD_OWNER_PYTHON_FREE_THREADED)
    add_note(census, "Python's objects show only as resident memory, without their lines",
             "the interpreter is a free-threaded build");
  else if (flags & SD_OWNER_PYTHON_OTHER_ALLOCATOR)
    add_note(census, "Python's small objects show only as their arenas grow",
             "PYTHONMALLOC or -X dev chose another allocator");
  else if (process->lifetime->runs_python && !(flags & SD_OWNER_PYTHON_FRAMES))
    add_note(census, frames_and_objects,
             "the interpreter was loaded after its program had started, or exports no symbols");
}

void sd_census_accept_uncounted_cuda(sd_census *census) { census->accepts_uncounted_cuda = true; }

static void explain_counts(sd_census *census, const sd_member *process, uint32_t flags) {
  bool misses_cuda = process->has_cuda && !(flags & SD_OWNER_CUDA);
  if (misses_cuda && census->accepts_uncounted_cuda)
    add_note(census, "CUDA's objects were not counted", "--no-cuda was given");
  if (flags & SD_OWNER_OVERFLOWED)
    sd_set_text(&process->lifetime->unseen,
                "it holds more mappings, threads or device objects than the shim can count");
  else if (process->has_opencl && !(flags & SD_OWNER_OPENCL_LAYER))
    sd_set_text(&process->lifetime->unseen,
                "its OpenCL objects were not counted, because its OpenCL loader took no layer\n"
                "  Use ocl-icd 2.3 or later, or Khronos's loader");
  else if (misses_cuda && !census->accepts_uncounted_cuda)
    sd_set_text(&process->lifetime->unseen,
                "it uses CUDA's driver, whose memory and objects were not counted\n"
                "  Count them with --cuda, or accept this with --no-cuda");
  else free(SD_MOVE(process->lifetime->unseen));
}

bool sd_shim_sees_memory(const sd_census *census, const sd_member *process) {
  return process->slot >= 0 &&
         !(sd_census_flags(census, process) & (SD_OWNER_ASIDE | SD_OWNER_OTHER_ALLOCATOR));
}

void sd_explain_gaps(sd_census *census, sd_member *process) {
  if (!sd_shim_sees_memory(census, process)) {
    if (!process->lifetime->unseen) explain_blindness(census, process);
    return;
  }
  explain_counts(census, process, sd_census_flags(census, process));
  explain_python(census, process, sd_census_flags(census, process));
}

void sd_report_gaps(const sd_census *census, sd_report *report) {
  const char *gap = sd_file_census_gap(census->files);
  if (gap) sd_strings_add(&report->unseen, "%s", gap);
  if (census->slots_unread)
    sd_strings_add(&report->unseen, "we ran out of addresses for reading the shim's counts\n"
                                    "  Lift the limit with: ulimit -v unlimited");
  SD_EACH(note, &census->notes) sd_strings_add(&report->notes, "%s", *note);
  if (census->shared && *census->shared->unknown_entry_points)
    sd_strings_add(&report->notes,
                   "calls of these CUDA functions may not have been counted, since they were asked "
                   "for in a version that is not known: %.*s",
                   (int)sizeof census->shared->unknown_entry_points,
                   census->shared->unknown_entry_points);
  if (census->shared && sd_shared_sixteenths_full(census->shared) >= SD_SIXTEENTHS_CROWDED)
    sd_strings_add(&report->notes, "the program allocates from so many stacks that those seen "
                                   "late were cut short; the amounts are still exact");
}
