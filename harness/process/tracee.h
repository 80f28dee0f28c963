// tracee.h: a thread stopped by ptrace. All that depends on the processor is behind this header.
// Call everything but sd_run_tracer from the function that it runs.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "process/arch/x86_64/registers.h"

// Runs `work` in a tracer of its own and waits for it. When a tracer ends, the kernel lets go of
// whatever it had not released. With a `result_size` the tracer is a process, where the system
// allows that, so that it finishes even if we are killed; only that much of `state` comes back.
// `work` returns 0, or the errno with which ptrace refused; so does this.
int sd_run_tracer(int (*work)(void *state), void *state, size_t result_size);

typedef struct sd_tracee {
  pid_t tid; // 0 once released
  sd_registers registers;
  bool suspended; // by a stop signal, before we came
  bool stepped;
  uint64_t signal_mask; // as it was before the first step
} sd_tracee;

// Returns 0, or an errno. EAGAIN means that the thread was busy with something else.
int sd_tracee_stop(pid_t tid, sd_tracee *out);
// Accepts a released one. A call that the stop made fail is started again.
void sd_tracee_release(sd_tracee *tracee);

// Hashes of the general registers, and of those and all the others.
uint64_t sd_tracee_state(const sd_tracee *tracee);
uint64_t sd_tracee_whole_state(const sd_tracee *tracee);
uint64_t sd_tracee_pc(const sd_tracee *tracee);
uint64_t sd_tracee_sp(const sd_tracee *tracee);
bool sd_tracee_was_yielding(const sd_tracee *tracee);
// Whether the stop interrupted a system call that the kernel will start again, or made one fail.
bool sd_tracee_call_restarts(const sd_tracee *tracee);
bool sd_tracee_call_failed(const sd_tracee *tracee);
// The bytes that the kernel writes whenever the thread changes CPU; an empty range if none.
void sd_tracee_rseq_area(const sd_tracee *tracee, uint64_t *start, uint64_t *end);

// Whether the next instruction depends on more than registers and memory: it reads a clock or a
// random number, or makes a system call other than sched_yield.
bool sd_tracee_next_is_impure(const sd_tracee *tracee);
// Runs one instruction. On false the thread has been released.
bool sd_tracee_step(sd_tracee *tracee);

// Has the thread ask the kernel for the seconds left on its process's alarm: 0 if none is set.
// `code` is the address of a page of its executable memory that holds a system call instruction.
double sd_tracee_alarm_left(sd_tracee *tracee, uint64_t code, bool *repeats);

void sd_tracee_dwarf_registers(const sd_tracee *tracee, uint64_t out[SD_DWARF_REGISTERS]);

// The frame pointer of a thread that cannot be stopped: the first place above `sp` that is followed
// by a return address from a call of `function`. 0 if there is none nearby.
uint64_t sd_find_frame_pointer(pid_t tid, uint64_t sp, uint64_t function);
