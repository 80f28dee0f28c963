// disturb.h: what the library of delays and faults knows of the processor and of glibc's ABI on it.
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "process/arch/x86_64/shim.h"

// Before glibc 2.36, dlsym(RTLD_NEXT) gives the condition variables of the older version.
#define DISTURB_OLD_CONDITIONS "GLIBC_2.2.5"
#define DISTURB_NEW_CONDITIONS "GLIBC_2.3.2"

static inline bool disturb_semaphore_is_shared(const sem_t *semaphore) {
  enum { FUTEX_FLAGS_AT = 8 };
  return semaphore->__size[FUTEX_FLAGS_AT] != 0;
}

static inline bool disturb_mutex_is_shared(const pthread_mutex_t *mutex) {
  enum { PROCESS_SHARED = 128 };
  return mutex->__data.__kind & PROCESS_SHARED;
}

// Defines `name` as a jump to the function that `chooser` returns. A child of vfork overwrites any
// frame that lies between its caller and the system call, so a wrapper may not leave one.
#define DISTURB_DEFINE_JUMP(name, chooser)                                                         \
  __asm__(".pushsection .text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n"         \
          ".cfi_startproc\nendbr64\nsub $8, %rsp\n.cfi_adjust_cfa_offset 8\ncall " #chooser "\n"   \
          "add $8, %rsp\n.cfi_adjust_cfa_offset -8\njmp *%rax\n.cfi_endproc\n"                     \
          ".size " #name ", . - " #name "\n.popsection")
