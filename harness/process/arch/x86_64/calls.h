// calls.h: the system calls of x86-64 that newer processors lack, and how one is made.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>

enum {
  SD_SYS_poll = SYS_poll,
  SD_SYS_select = SYS_select,
  SD_SYS_epoll_wait = SYS_epoll_wait,
  SD_SYS_pause = SYS_pause,
  SD_SYS_open = SYS_open,
  SD_SYS_stat = SYS_stat,
  SD_SYS_lstat = SYS_lstat,
  SD_SYS_access = SYS_access,
  SD_SYS_mkdir = SYS_mkdir,
  SD_SYS_link = SYS_link,
  SD_SYS_symlink = SYS_symlink,
};

enum { SD_SYSTEM_CALL_SIZE = 2 }; // of the instruction, in bytes

// A 32-bit program numbers its calls differently.
static inline bool sd_has_native_calls(uint64_t sp, uint64_t pc) {
  return sp > UINT32_MAX || pc > UINT32_MAX;
}

// On x86-64 glibc's descriptor of a thread starts with its own address.
enum { SD_PTHREAD_SELF_OFFSET = 0 };
