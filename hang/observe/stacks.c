// Native stacks, unwound by libdw from the stack pointer and program counter that /proc gives.
#include <errno.h>

#include "base/sorted.h"
#include "hang/observe/sampler.h"
#include "process/symbols.h"
#include "process/tracee.h"

enum { FRAMES_MAX = 128, UNWINDERS_KEPT = 16 };

typedef struct resolved {
  uint64_t key; // the address, doubled, plus one for a return address
  sd_stack frames;
} resolved;

// Shared by processes with the same code at the same addresses, as after a fork.
struct sd_unwinder {
  uint64_t layout;
  sd_symbols *symbols;
  SD_LIST(resolved) cache;
  // Of the thread being unwound:
  pid_t tid;
  uint64_t registers[SD_DWARF_REGISTERS];
  bool all_registers;
  sd_stack *stack;
  size_t depth;
  uint64_t last_pc;
};

static pid_t no_next_thread(Dwfl *dwfl, void *unwinder, void **thread) { return 0; }

static bool get_thread(Dwfl *dwfl, pid_t tid, void *unwinder, void **thread) {
  *thread = unwinder;
  return true;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *out, void *unwinder) {
  return sd_peek(((sd_unwinder *)unwinder)->tid, address, out, sizeof *out);
}

static bool set_registers(Dwfl_Thread *thread, void *argument) {
  const sd_unwinder *unwinder = argument;
  dwfl_thread_state_register_pc(thread, unwinder->registers[SD_DWARF_REGISTERS - 1]);
  if (unwinder->all_registers)
    return dwfl_thread_state_registers(thread, 0, SD_DWARF_REGISTERS, unwinder->registers);
  if (unwinder->registers[SD_DWARF_FP])
    dwfl_thread_state_registers(thread, SD_DWARF_FP, 1, &unwinder->registers[SD_DWARF_FP]);
  return dwfl_thread_state_registers(thread, SD_DWARF_SP, 1, &unwinder->registers[SD_DWARF_SP]);
}

static void unwinder_free(sd_unwinder *unwinder) {
  SD_EACH(known, &unwinder->cache) sd_stack_free(&known->frames);
  free(unwinder->cache.items);
  sd_symbols_free(unwinder->symbols);
  free(unwinder);
}

void sd_unwinders_free(sd_observer *observer) {
  SD_EACH(unwinder, &observer->unwinders) unwinder_free(*unwinder);
  free(observer->unwinders.items);
  memset(&observer->unwinders, 0, sizeof observer->unwinders);
}

static uint64_t code_layout(const sd_buffer *maps) {
  uint64_t hash = SD_HASH_START;
  sd_mapping mapping;
  for (const char *text = sd_buffer_text(maps); sd_parse_mapping(&text, &mapping);) {
    uint64_t place[] = {mapping.start, mapping.object};
    if (mapping.executable) hash = sd_hash(hash, (sd_bytes){(const uint8_t *)place, sizeof place});
  }
  return hash;
}

static sd_unwinder *unwinder_for(sd_observer *observer, sd_hang_process *process) {
  static const Dwfl_Thread_Callbacks callbacks = {.next_thread = no_next_thread,
                                                  .get_thread = get_thread,
                                                  .memory_read = read_word,
                                                  .set_initial_registers = set_registers};
  if (process->sampler->details_old) sd_read_maps(process);
  uint64_t layout = code_layout(&process->sampler->maps);
  SD_EACH(known, &observer->unwinders) {
    if ((*known)->layout == layout) return *known;
  }
  if (observer->unwinders.count == UNWINDERS_KEPT) sd_unwinders_free(observer);
  sd_unwinder *unwinder = *SD_PUSH(&observer->unwinders) = sd_alloc(1, sizeof *unwinder);
  unwinder->layout = layout;
  unwinder->symbols = sd_symbols_open(sd_buffer_bytes(&process->sampler->maps));
  sd_symbols_skip_system_lines(unwinder->symbols);
  dwfl_attach_state(sd_symbols_dwfl(unwinder->symbols), NULL, process->pid, &callbacks, unwinder);
  return unwinder;
}

// The frames are borrowed from the cache.
static sd_stack resolve(sd_unwinder *unwinder, uint64_t address, bool is_return_address) {
  uint64_t key = address * 2 + is_return_address;
  const resolved *found = SD_FIND(&unwinder->cache, key, key);
  if (found) return found->frames;
  sd_stack frames = {0};
  sd_symbols_resolve(unwinder->symbols, address, is_return_address, &frames);
  *SD_PUSH(&unwinder->cache) = (resolved){key, frames};
  SD_SORT(&unwinder->cache, key);
  return frames;
}

static int add_frame(Dwfl_Frame *state, void *argument) {
  sd_unwinder *unwinder = argument;
  Dwarf_Addr pc = 0;
  bool is_activation = false;
  if (!dwfl_frame_pc(state, &pc, &is_activation)) return DWARF_CB_ABORT;
  sd_stack frames = resolve(unwinder, pc, !is_activation);
  SD_EACH(frame, &frames.frames) sd_stack_add_frame(unwinder->stack, frame);
  unwinder->last_pc = pc;
  return ++unwinder->depth < FRAMES_MAX ? DWARF_CB_OK : DWARF_CB_ABORT;
}

// libdw also stops without complaint at a register that it lacks. A whole stack ends where the
// process or the thread began.
static bool is_whole(const sd_stack *stack) {
  const sd_frame *last =
      stack->frames.count > 1 ? &stack->frames.items[stack->frames.count - 1] : NULL;
  if (!last) return false;
  if (last->function)
    return strcmp(last->function, "_start") == 0 || strstr(last->function, "clone");
  return (last->module && (strstr(last->module, "/libc.so") || strstr(last->module, "/libc-2."))) ||
         (last[-1].function && strstr(last[-1].function, "libc_start_main"));
}

static void unwind(sd_unwinder *unwinder, sd_thread *thread) {
  sd_stack native = {0};
  unwinder->tid = thread->tid;
  unwinder->stack = &native;
  unwinder->depth = 0;
  dwfl_getthread_frames(sd_symbols_dwfl(unwinder->symbols), thread->tid, add_frame, unwinder);
  thread->sampler->stack_whole = unwinder->all_registers || is_whole(&native);
  sd_set_native_frames(thread, &native);
}

// Unoptimised code finds its caller through the frame pointer, which /proc does not give.
static void unwind_at_rest(sd_unwinder *unwinder, sd_thread *thread) {
  const sd_call *call = &thread->sampler->call;
  unwinder->all_registers = false;
  unwinder->registers[SD_DWARF_FP] = 0;
  unwinder->registers[SD_DWARF_SP] = call->sp;
  unwinder->registers[SD_DWARF_REGISTERS - 1] = call->pc;
  unwind(unwinder, thread);
  if (thread->sampler->stack_whole) return;
  uint64_t pc = unwinder->last_pc - 1;
  Dwfl_Module *module = dwfl_addrmodule(sd_symbols_dwfl(unwinder->symbols), pc);
  GElf_Off offset = 0;
  GElf_Sym symbol;
  if (!dwfl_module_addrinfo(module, pc, &offset, &symbol, NULL, NULL, NULL)) return;
  unwinder->registers[SD_DWARF_FP] = sd_find_frame_pointer(thread->tid, call->sp, pc - offset);
  if (unwinder->registers[SD_DWARF_FP]) unwind(unwinder, thread);
}

static bool is_at_rest(const sd_thread *thread) {
  return thread->activity != SD_RUNNING && thread->activity != SD_SPINNING &&
         thread->activity != SD_HIDDEN && thread->sampler->call.pc;
}

static void name_lost_threads(sd_unwinder *unwinder, sd_hang_process *process) {
  SD_EACH(lost, &process->lost) {
    if (!lost->routine || lost->routine_name) continue;
    sd_stack frames = resolve(unwinder, lost->routine, false);
    lost->routine_name = sd_frame_describe(&frames.frames.items[frames.frames.count - 1]);
  }
}

static bool is_too_late(sd_observer *observer) {
  if (!sd_deadline_passed(observer->stacks_deadline)) return false;
  sd_add_note(observer, "some native stacks are missing, since time ran out to read them");
  return true;
}

// Says whether any thread lacked its stack.
static bool unwind_process(sd_observer *observer, sd_hang_process *process) {
  sd_unwinder *unwinder = NULL;
  SD_EACH(thread, &process->threads) {
    if (thread->sampler->stack_read) continue;
    if (!unwinder) unwinder = unwinder_for(observer, process);
    thread->sampler->stack_read = true;
    if (!is_at_rest(thread) || is_too_late(observer)) continue;
    unwind_at_rest(unwinder, thread);
  }
  if (unwinder) name_lost_threads(unwinder, process);
  return unwinder;
}

bool sd_observer_read_stacks(sd_observer *observer, const sd_pids *pids) {
  SD_AUTO_PIDS unwound = {0};
  SD_EACH(pid, pids) {
    sd_hang_process *process = sd_find_process(&observer->snapshot, *pid);
    if (process && unwind_process(observer, process)) *SD_PUSH(&unwound) = *pid;
  }
  sd_add_python_frames(observer, &unwound);
  SD_EACH(pid, &unwound) {
    sd_hang_process *process = sd_find_process(&observer->snapshot, *pid);
    SD_EACH(thread, &process->threads) sd_refine_futex(process, thread);
  }
  return unwound.count > 0;
}

typedef struct stopped_unwind {
  sd_unwinder *unwinder;
  sd_thread *thread;
} stopped_unwind;

static int unwind_stopped(void *state) {
  stopped_unwind *work = state;
  sd_tracee tracee;
  int error = sd_tracee_stop(work->thread->tid, &tracee);
  if (error) return error;
  work->unwinder->all_registers = true;
  sd_tracee_dwarf_registers(&tracee, work->unwinder->registers);
  unwind(work->unwinder, work->thread);
  sd_tracee_release(&tracee);
  return 0;
}

static bool may_stop(const sd_thread *thread, bool about_to_end) {
  if (thread->activity == SD_TRACED || thread->activity == SD_IN_DRIVER) return false;
  return about_to_end || thread->activity == SD_SPINNING || thread->activity == SD_STOPPED ||
         (thread->activity == SD_RUNNING && thread->sampler->registers.count) ||
         sd_restarts_unseen(thread);
}

void sd_observer_finish_stacks(sd_observer *observer, const sd_pids *tids, bool about_to_end) {
  SD_EACH(process, &observer->snapshot.processes) {
    SD_EACH(thread, &process->threads) {
      if (thread->sampler->stack_whole || !may_stop(thread, about_to_end) ||
          !sd_pids_contain(tids, thread->tid) || is_too_late(observer))
        continue;
      stopped_unwind work = {unwinder_for(observer, process), thread};
      int error = sd_run_tracer(unwind_stopped, &work, 0);
      if (error && error != EAGAIN) observer->ptrace_error = error;
    }
  }
  sd_list_blind_spots(observer);
}
