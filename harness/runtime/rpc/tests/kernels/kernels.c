// Kernels for the RPC tests: one that works, and some that make trouble for a server.
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/kernel/abi.h"

#define KERNEL(name)                                                                               \
  mrt_abi_kernel __tvm_ffi_##name;                                                                 \
  int __tvm_ffi_##name(void *self, const mrt_abi_value *args, int32_t count, mrt_abi_value *result)

KERNEL(main) {
  *(float *)args[1].tensor->data = *(float *)args[0].tensor->data + 1;
  return 0;
}

KERNEL(process_id) {
  *result = (mrt_abi_value){MRT_ABI_INT, .integer = getpid()};
  return 0;
}

KERNEL(crash) {
  signal(SIGSEGV, SIG_DFL);
  return raise(SIGSEGV);
}

KERNEL(quit) { exit(0); }

KERNEL(fork_and_quit) {
  if (fork() == 0) pause();
  exit(3);
}

// Creates the named file to say that it has started.
KERNEL(never_return) {
  close(open(args[0].text, O_WRONLY | O_CREAT, 0600));
  for (;;) pause();
}
