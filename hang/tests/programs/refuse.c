// refuse WHAT COMMAND...: runs the command under a seccomp filter, as a container would.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define REFUSE_IF(value)                                                                           \
  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1),                                                \
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

int main(int argc, char **argv) {
  struct sock_filter tracing[] = {LOAD(nr), REFUSE_IF(SYS_ptrace), REFUSE_IF(SYS_process_vm_readv),
                                  REFUSE_IF(SYS_pidfd_getfd), ALLOW};
  struct sock_filter netlink[] = {LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 3),
                                  LOAD(args[0]), REFUSE_IF(AF_NETLINK), ALLOW};
  if (argc < 3) return 2;
  struct sock_fprog filter = {sizeof tracing / sizeof *tracing, tracing};
  if (strcmp(argv[1], "netlink") == 0)
    filter = (struct sock_fprog){sizeof netlink / sizeof *netlink, netlink};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
    return 2;
  execv(argv[2], argv + 2);
  return 2;
}
