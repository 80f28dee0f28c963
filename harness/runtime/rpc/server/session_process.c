#include "runtime/rpc/server/session_process.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/io.h"
#include "runtime/device/device.h"
#include "runtime/rpc/server/workdir.h"

// One byte, with room for one descriptor.
typedef struct envelope {
  char byte;
  struct iovec piece;
  _Alignas(struct cmsghdr) char rights[CMSG_SPACE(sizeof(int))];
  struct msghdr message;
} envelope;

static void prepare(envelope *e) {
  memset(e, 0, sizeof *e);
  e->piece = (struct iovec){&e->byte, 1};
  e->message = (struct msghdr){.msg_iov = &e->piece,
                               .msg_iovlen = 1,
                               .msg_control = e->rights,
                               .msg_controllen = sizeof e->rights};
}

sd_status mrt_session_process_send(int control, int fd, sd_error *err) {
  envelope e;
  prepare(&e);
  struct cmsghdr header = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
  memcpy(e.rights, &header, sizeof header);
  memcpy(e.rights + CMSG_LEN(0), &fd, sizeof fd);
  if (TEMP_FAILURE_RETRY(sendmsg(control, &e.message, MSG_NOSIGNAL)) == 1) return SD_OK;
  return sd_fail_errno(err, "cannot pass the connection to the session's process");
}

// -1 when the server has gone.
static int receive_connection(int control) {
  envelope e;
  prepare(&e);
  int fd = -1;
  if (TEMP_FAILURE_RETRY(recvmsg(control, &e.message, MSG_CMSG_CLOEXEC)) == 1 &&
      e.message.msg_controllen >= CMSG_LEN(sizeof fd))
    memcpy(&fd, e.rights + CMSG_LEN(0), sizeof fd);
  return fd;
}

static char workdir_path[PATH_MAX];

// The server was killed, perhaps while a kernel runs here. Becoming rm ends every thread and closes
// the connection, and is the one way to remove a folder from a signal handler.
static void leave_with_server(int signal_number) {
  signal(SIGTERM, SIG_IGN);
  kill(0, SIGTERM);
  if (*workdir_path) execl("/bin/rm", "rm", "-rf", "--", workdir_path, (char *)NULL);
  _exit(128 + signal_number);
}

static sd_status serve(const mrt_server_options *options, mrt_session_board *board, int fd,
                       sd_error *err) {
  if (mrt_workdir_locate(board->terms.workdir_id, workdir_path, err) != SD_OK) *workdir_path = '\0';
  SD_AUTO(mrt_service) *service = NULL;
  SD_TRY(mrt_service_open(options, fd, &board->terms, &board->state, &service, err));
  return mrt_service_run(service, SD_NO_DEADLINE, err);
}

static void serve_connections(const mrt_server_options *options, mrt_session_board *board,
                              int control) {
  for (int fd; (fd = receive_connection(control)) >= 0;) {
    sd_error err;
    sd_status status = serve(options, board, fd, &err);
    close(fd);
    fflush(NULL); // what kernels printed
    if (status != SD_OK) board->outcome = err;
    board->outcome.status = status;
    // Only a new process has a working device after a fault.
    if (options->serving != MRT_SERVE_SHARED || mrt_devices_faulted()) return;
    if (sd_write_all(control, "", 1, SD_NO_DEADLINE, &err) != SD_OK) return;
  }
}

// The server learns of this process's death when the socket closes, so a kernel's child must not
// hold it open.
static int control_to_drop = -1;
static void drop_control(void) { sd_close(&control_to_drop); }

static void become_session_process(int control) {
  sd_close_other_fds(STDERR_FILENO + 1, &control, 1);
  control_to_drop = control;
  pthread_atfork(NULL, NULL, drop_control);
  setpgid(0, 0);
  prctl(PR_SET_NAME, "mrt-session");
  signal(SIGTERM, leave_with_server);
  signal(SIGINT, leave_with_server);
  signal(SIGHUP, leave_with_server);
  signal(SIGTTOU, SIG_IGN); // a kernel may print, though this group is not the terminal's
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, NULL);
}

sd_status mrt_session_process_fork(const mrt_server_options *options, mrt_session_board *board,
                                   pid_t *pid, int *control, sd_error *err) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return sd_fail_errno(err, "cannot start a session's process");
  SD_AUTO_FD ours = ends[0], theirs = ends[1];
  pid_t server = getpid();
  fflush(NULL);
  pid_t child = fork();
  if (child < 0) return sd_fail_errno(err, "cannot start a session's process");
  if (child == 0) {
    become_session_process(theirs);
    if (getppid() == server) serve_connections(options, board, theirs);
    _exit(0);
  }
  *pid = child;
  *control = sd_move_fd(&ours);
  return SD_OK;
}
