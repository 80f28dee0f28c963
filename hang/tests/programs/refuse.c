// refuse WHAT COMMAND...: runs the command under a seccomp filter, as a container would.
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FAIL(error) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (error))
#define FAIL_IF(value, error) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1), FAIL(error)
#define REFUSE_IF(value) FAIL_IF(value, EPERM)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

#define FILTER(program) ((struct sock_fprog){sizeof(program) / sizeof *(program), program})

static struct sock_filter tracing[] = {LOAD(nr), REFUSE_IF(SYS_ptrace),
                                       REFUSE_IF(SYS_process_vm_readv), REFUSE_IF(SYS_pidfd_getfd),
                                       ALLOW};
static struct sock_filter netlink[] = {LOAD(nr),
                                       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 3),
                                       LOAD(args[0]), REFUSE_IF(AF_NETLINK), ALLOW};
// What Docker's default profile refuses, of the calls that a debugger or a job might make.
static struct sock_filter docker[] = {LOAD(nr),
                                      REFUSE_IF(SYS_pidfd_getfd),
                                      REFUSE_IF(SYS_kcmp),
                                      REFUSE_IF(SYS_process_madvise),
                                      REFUSE_IF(SYS_perf_event_open),
                                      REFUSE_IF(SYS_bpf),
                                      REFUSE_IF(SYS_userfaultfd),
                                      REFUSE_IF(SYS_io_uring_setup),
                                      REFUSE_IF(SYS_unshare),
                                      REFUSE_IF(SYS_setns),
                                      REFUSE_IF(SYS_mount),
                                      FAIL_IF(SYS_clone3, ENOSYS),
                                      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_personality, 0, 3),
                                      LOAD(args[0]),
                                      REFUSE_IF(ADDR_NO_RANDOMIZE),
                                      ALLOW};

// Root in a container lacks these. Any other user has none, and may not drop them.
static void drop_capabilities(void) {
  const int lacked[] = {CAP_SYS_PTRACE,   CAP_SYS_ADMIN,       CAP_NET_ADMIN, CAP_SYS_NICE,
                        CAP_SYS_RESOURCE, CAP_DAC_READ_SEARCH, CAP_SYSLOG,    CAP_IPC_LOCK};
  for (size_t i = 0; i < sizeof lacked / sizeof *lacked; i++)
    prctl(PR_CAPBSET_DROP, lacked[i], 0, 0, 0);
}

int main(int argc, char **argv) {
  if (argc < 3) return 2;
  struct sock_fprog filter = FILTER(tracing);
  if (strcmp(argv[1], "netlink") == 0) filter = FILTER(netlink);
  if (strcmp(argv[1], "docker") == 0) {
    filter = FILTER(docker);
    drop_capabilities();
  }
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
    return 2;
  execv(argv[2], argv + 2);
  return 2;
}
