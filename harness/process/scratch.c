#include "process/scratch.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include "base/io.h"
#include "base/spawn.h"

static char root[PATH_MAX];
static int hold_fd = -1;
static pid_t owner, janitor;

int sd_scratch_hold_fd(void) { return hold_fd; }

static _Noreturn void be_janitor(int released_fd) {
  setsid(); // out of reach of signals to the process group
  prctl(PR_SET_NAME, "sd-janitor");
  sd_close_other_fds(0, &released_fd, 1);
  char byte;
  while (read(released_fd, &byte, 1) < 0) continue;
  _exit(sd_remove_tree(root) ? 0 : 1);
}

static void remove_at_exit(void) {
  if (getpid() != owner) return;
  sd_remove_tree(root);
  sd_kill_child(janitor);
}

static sd_status make_root(sd_error *err) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return sd_fail_errno(err, "cannot make a pipe");
  SD_AUTO_FD released_fd = ends[0];
  SD_AUTO_FD held_fd = ends[1];
  SD_TRY(sd_make_temp_dir("shakedown", root, err));
  janitor = fork();
  if (janitor == 0) be_janitor(released_fd);
  if (janitor < 0) {
    sd_error_set_errno(err, "cannot fork");
    rmdir(root);
    return sd_error_status(err);
  }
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
