// shim.h: all that the shim knows of the processor: system calls, and the layout of a call.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "process/arch/x86_64/machine.h"

#ifndef __x86_64__
#error "the leak shim is written for x86-64"
#endif

// Returns -errno on failure. Unlike libc's, it leaves errno alone, is no cancellation point, and
// cannot come back into the shim.
static inline long shim_syscall6(long number, long a, long b, long c, long d, long e, long f) {
  register long r10 __asm__("r10") = d;
  register long r8 __asm__("r8") = e;
  register long r9 __asm__("r9") = f;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
}
#define SHIM_SYSCALL(...) SHIM_SYSCALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SHIM_SYSCALL_PADDED(number, a, b, c, d, e, f, ...)                                         \
  shim_syscall6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

// The kernel's set of signals, which is smaller than libc's.
typedef uint64_t shim_signals;

// Newer processors have only openat.
static inline bool shim_is_plain_open(long number) { return number == SYS_open; }

// The frame of the interposed function: its caller's frame pointer, then the return address, then
// the caller's stack. Valid until that function returns, so it must not be passed to a tail call.
typedef const uintptr_t *shim_caller;
#define SHIM_CALLER ((shim_caller)__builtin_frame_address(0))
enum { SHIM_SAVED_FP = 0, SHIM_RETURN_ADDRESS = 1 };

// Every argument of an OpenCL call is an integer or a pointer and takes one word, and the caller
// pops them, so a function of this type can pass on any such call.
#define SHIM_ANY_PARAMETERS                                                                        \
  uintptr_t a1, uintptr_t a2, uintptr_t a3, uintptr_t a4, uintptr_t a5, uintptr_t a6,              \
      uintptr_t a7, uintptr_t a8, uintptr_t a9, uintptr_t a10, uintptr_t a11, uintptr_t a12,       \
      uintptr_t a13, uintptr_t a14
#define SHIM_ANY_ARGUMENTS a1, a2, a3, a4, a5, a6, a7, a8, a9, a10, a11, a12, a13, a14
