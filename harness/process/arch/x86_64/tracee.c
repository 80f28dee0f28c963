#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/deadline.h"
#include "process/maps.h"
#include "process/proc.h"
#include "process/tracee.h"

enum {
  // The kernel's own: start the call again if SA_RESTART allows, or unless a handler runs.
  ERESTARTSYS = 512,
  ERESTARTNOHAND = 514,
  ARITHMETIC_FLAGS = 0xcd5,
  RED_ZONE = 128,
};
static const uint8_t SYSCALL[] = {0x0f, 0x05};

// A thread must get a CPU in order to stop, and never does while it sleeps in a driver.
static bool await_stop(pid_t tid, int *status) {
  sd_deadline deadline = sd_deadline_in(2);
  for (int pause_us = 10; !sd_deadline_passed(deadline); pause_us += pause_us / 2) {
    pid_t stopped = waitpid(tid, status, __WALL | WNOHANG);
    if (stopped) return stopped == tid && WIFSTOPPED(*status);
    sd_sleep_until(sd_deadline_min(deadline, sd_deadline_in(pause_us / 1e6)));
  }
  return false;
}

static void detach(sd_tracee *tracee, int signal_number) {
  if (tracee->stepped) {
    ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof tracee->signal_mask, &tracee->signal_mask);
  }
  ptrace(PTRACE_DETACH, tracee->tid, 0, (long)signal_number);
  tracee->tid = 0;
}

// The kernel refuses a thread that is exiting in the same words as one that we may not trace.
static int why_not_seized(pid_t tid, int error) {
  enum { PF_EXITING = 0x4 };
  sd_proc_stat stat;
  bool is_gone = error == ESRCH || !sd_proc_read_stat(tid, &stat) || stat.flags & PF_EXITING;
  return is_gone ? EAGAIN : error;
}

int sd_tracee_stop(pid_t tid, sd_tracee *out) {
  *out = (sd_tracee){0};
  if (ptrace(PTRACE_SEIZE, tid, 0, 0) != 0) return why_not_seized(tid, errno);
  int status = 0;
  if (ptrace(PTRACE_INTERRUPT, tid, 0, 0) != 0 || !await_stop(tid, &status)) return EAGAIN;
  out->tid = tid;
  bool is_signal = status >> 16 == 0;
  out->suspended = WSTOPSIG(status) != SIGTRAP;
  if (!is_signal && ptrace(PTRACE_GETREGS, tid, 0, &out->registers) == 0) return 0;
  detach(out, is_signal ? WSTOPSIG(status) : 0);
  return EAGAIN;
}

static bool call_gave(const sd_tracee *tracee, long error) {
  return (long)tracee->registers.orig_rax >= 0 && (long)tracee->registers.rax == -error;
}
bool sd_tracee_call_restarts(const sd_tracee *tracee) { return call_gave(tracee, ERESTARTSYS); }
bool sd_tracee_call_failed(const sd_tracee *tracee) { return call_gave(tracee, EINTR); }

void sd_tracee_release(sd_tracee *tracee) {
  if (!tracee->tid) return;
  struct user_regs_struct *registers = &tracee->registers;
  // epoll_wait, sigtimedwait and sockets with a timeout fail after any stop. close has had its
  // effect whatever it returns.
  if (!tracee->suspended && sd_tracee_call_failed(tracee) && registers->orig_rax != SYS_close &&
      registers->orig_rax != SYS_rt_sigreturn) {
    registers->rax = (unsigned long long)-ERESTARTNOHAND;
    ptrace(PTRACE_SETREGS, tracee->tid, 0, registers);
  }
  detach(tracee, 0);
}

uint64_t sd_tracee_state(const sd_tracee *tracee) {
  struct user_regs_struct registers = tracee->registers;
  registers.orig_rax = 0;
  registers.eflags &= ARITHMETIC_FLAGS;
  return sd_hash(SD_HASH_START, (sd_bytes){(const uint8_t *)&registers, sizeof registers});
}

uint64_t sd_tracee_whole_state(const sd_tracee *tracee) {
  enum { HEADER_AT = 512, HEADER_SIZE = 64 }; // says which parts are in use, which may vary
  uint8_t extended[16 << 10] = {0};
  struct iovec area = {extended, sizeof extended};
  if (ptrace(PTRACE_GETREGSET, tracee->tid, (long)NT_X86_XSTATE, &area) != 0)
    ptrace(PTRACE_GETREGSET, tracee->tid, (long)NT_PRFPREG, &area);
  memset(extended + HEADER_AT, 0, HEADER_SIZE);
  return sd_hash(sd_tracee_state(tracee), (sd_bytes){extended, area.iov_len});
}

uint64_t sd_tracee_pc(const sd_tracee *tracee) { return tracee->registers.rip; }
uint64_t sd_tracee_sp(const sd_tracee *tracee) { return tracee->registers.rsp; }

bool sd_tracee_was_yielding(const sd_tracee *tracee) {
  return tracee->registers.orig_rax == SYS_sched_yield;
}

void sd_tracee_rseq_area(const sd_tracee *tracee, uint64_t *start, uint64_t *end) {
  struct __ptrace_rseq_configuration rseq = {0};
  ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tracee->tid, sizeof rseq, &rseq);
  *start = rseq.rseq_abi_pointer;
  *end = rseq.rseq_abi_pointer + rseq.rseq_abi_size;
}

bool sd_tracee_next_is_impure(const sd_tracee *tracee) {
  uint8_t code[8];
  if (tracee->suspended || !sd_peek(tracee->tid, tracee->registers.rip, code, sizeof code))
    return true;
  const uint8_t *op = code;
  while (op < code + 4 && (*op == 0x66 || *op == 0xf3 || *op == 0xf2 || (*op & 0xf0) == 0x40)) op++;
  if (op[0] == 0xcc || op[0] == 0xcd || op[0] == 0x9c) return true; // int3, int, pushf
  if (op[0] != 0x0f) return false;
  if (op[1] == SYSCALL[1]) return tracee->registers.rax != SYS_sched_yield;
  // rdtscp and its group; rdtsc; rdpmc; cpuid; rdrand, rdseed and rdpid.
  return op[1] == 0x01 || op[1] == 0x31 || op[1] == 0x33 || op[1] == 0xa2 ||
         (op[1] == 0xc7 && op[2] >= 0xf0);
}

// A step is reported by a SIGTRAP, which the kernel would unblock by force.
static void allow_traps(sd_tracee *tracee) {
  if (ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof tracee->signal_mask, &tracee->signal_mask))
    return;
  uint64_t mask = tracee->signal_mask & ~SD_SIGNAL_BIT(SIGTRAP);
  ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof mask, &mask);
  tracee->stepped = true;
}

// Returns the signal that stopped it, which is SIGTRAP if the step was made; 0 if it is gone.
static int make_step(sd_tracee *tracee) {
  if (!tracee->stepped) allow_traps(tracee);
  int status = 0;
  // A group stop may come first. Leaving then would leave the trap pending.
  do {
    if (ptrace(PTRACE_SINGLESTEP, tracee->tid, 0, 0) != 0 ||
        waitpid(tracee->tid, &status, __WALL) != tracee->tid || !WIFSTOPPED(status))
      return 0;
  } while (status >> 16);
  return WSTOPSIG(status);
}

bool sd_tracee_step(sd_tracee *tracee) {
  int stop = make_step(tracee);
  if (stop == SIGTRAP && ptrace(PTRACE_GETREGS, tracee->tid, 0, &tracee->registers) == 0)
    return true;
  detach(tracee, stop == SIGTRAP ? 0 : stop);
  return false;
}

double sd_tracee_alarm_left(sd_tracee *tracee, uint64_t code, bool *repeats) {
  uint8_t page[4096];
  const uint8_t *found = sd_peek(tracee->tid, code, page, sizeof page)
                             ? memmem(page, sizeof page, SYSCALL, sizeof SYSCALL)
                             : NULL;
  if (!found) return 0;
  struct itimerval timer = {0};
  struct user_regs_struct call = tracee->registers;
  call.rip = code + (uint64_t)(found - page);
  call.orig_rax = (unsigned long long)-1;
  call.rax = SYS_getitimer;
  call.rdi = ITIMER_REAL;
  call.rsi = call.rsp - RED_ZONE - sizeof timer;
  if (ptrace(PTRACE_SETREGS, tracee->tid, 0, &call) != 0) return 0;
  int stop = make_step(tracee);
  bool answered = stop == SIGTRAP && ptrace(PTRACE_GETREGS, tracee->tid, 0, &call) == 0 &&
                  call.rax == 0 && sd_peek(tracee->tid, call.rsi, &timer, sizeof timer);
  ptrace(PTRACE_SETREGS, tracee->tid, 0, &tracee->registers);
  if (stop != SIGTRAP) detach(tracee, stop);
  *repeats = timerisset(&timer.it_interval);
  return answered ? (double)timer.it_value.tv_sec + (double)timer.it_value.tv_usec / 1e6 : 0;
}

void sd_tracee_dwarf_registers(const sd_tracee *tracee, uint64_t out[SD_DWARF_REGISTERS]) {
  const struct user_regs_struct *r = &tracee->registers;
  const uint64_t ordered[SD_DWARF_REGISTERS] = {r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi,
                                                r->rbp, r->rsp, r->r8,  r->r9,  r->r10, r->r11,
                                                r->r12, r->r13, r->r14, r->r15, r->rip};
  memcpy(out, ordered, sizeof ordered);
}

static bool follows_call_of(pid_t tid, uint64_t address, uint64_t function) {
  uint8_t call[5];
  return sd_peek(tid, address - sizeof call, call, sizeof call) && call[0] == 0xe8 &&
         address + (uint64_t)(int32_t)sd_load_le32(call + 1) == function;
}

uint64_t sd_find_frame_pointer(pid_t tid, uint64_t sp, uint64_t function) {
  enum { FRAME_MAX = 16 << 10, ALIGNMENT = 16 };
  uint64_t link[2]; // the caller's frame pointer, and the return address
  for (uint64_t at = (sp + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
       at < sp + FRAME_MAX && sd_peek(tid, at, link, sizeof link); at += ALIGNMENT)
    if (follows_call_of(tid, link[1], function)) return at;
  return 0;
}
