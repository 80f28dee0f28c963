#include "process/scratch.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/spawn.h"
#include "process/proc.h"
#include "process/signals.h"

static char root[PATH_MAX];
static int hold_fd = -1;
static pid_t owner, janitor;

int sd_scratch_hold_fd(void) { return hold_fd; }

typedef struct janitor_start {
  bool made;
  sd_error err;
  char root[PATH_MAX];
} janitor_start;

// It makes the folder itself, so that there is none until it is out of reach of our group's
// signals.
static _Noreturn void be_janitor(int link) {
  setsid();
  sd_proc_take_name("sd-janitor");
  sd_close_other_fds(0, &link, 1);
  janitor_start start = {0};
  start.made = sd_make_temp_dir("shakedown", start.root, &start.err) == SD_OK;
  send(link, &start, sizeof start, MSG_NOSIGNAL);
  char byte;
  while (read(link, &byte, 1) < 0 && errno == EINTR) continue;
  _exit(start.made && sd_remove_tree(start.root) ? 0 : 1);
}

static void remove_at_exit(void) {
  if (getpid() != owner) return;
  sd_remove_tree(root);
  sd_kill_child(janitor);
}

static sd_status make_root(sd_error *err) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
    return sd_fail_errno(err, "cannot make a socket");
  SD_AUTO_FD held_fd = ends[0];
  SD_AUTO_BLOCKED_SIGNALS before = sd_signals_block();
  janitor = fork();
  if (janitor == 0) be_janitor(ends[1]);
  close(ends[1]);
  if (janitor < 0) return sd_fail_errno(err, "cannot fork");
  janitor_start start = {.err = {SD_FAILED, 0, "someone killed the process that makes our folder"}};
  if (recv(held_fd, &start, sizeof start, 0) != sizeof start || !start.made) {
    sd_kill_child(janitor);
    *err = start.err;
    return sd_error_status(err);
  }
  memcpy(root, start.root, sizeof root);
  hold_fd = sd_move_fd(&held_fd);
  owner = getpid();
  atexit(remove_at_exit);
  return SD_OK;
}

sd_status sd_scratch_dir(const char *prefix, char out[PATH_MAX], sd_error *err) {
  if (hold_fd < 0) SD_TRY(make_root(err));
  SD_TRY(sd_path(out, err, "%s/%s-XXXXXX", root, prefix));
  return mkdtemp(out) ? SD_OK : sd_fail_errno(err, "cannot make a folder in %s", root);
}
