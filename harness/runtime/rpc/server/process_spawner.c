// Runs sessions in a child process, so that the server outlives any kernel and can end any session.
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/spawn.h"
#include "runtime/rpc/server/session_process.h"
#include "runtime/rpc/server/spawner.h"
#include "runtime/rpc/server/workdir.h"

static const double idle_exit_patience_s = 5;

typedef struct process_spawner {
  mrt_spawner base;
  const mrt_server_options *options;
  mrt_session_board *board;
  pid_t pid; // 0 when there is no child
  int control;
  int wait_status; // of the last child
  mrt_slot slot;
} process_spawner;

static bool session_finished(const process_spawner *spawner) {
  return spawner->board->outcome.status != SD_NEED_MORE;
}

// A child that is already exiting keeps its own status. Whatever it started goes with it.
static void kill_child(mrt_spawner *self) {
  process_spawner *spawner = (process_spawner *)self;
  if (!spawner->pid) return;
  kill(-spawner->pid, SIGKILL);
  spawner->wait_status = sd_kill_child(spawner->pid);
  spawner->pid = 0;
  sd_close(&spawner->control);
  char path[PATH_MAX];
  sd_error ignored;
  if (!session_finished(spawner) &&
      mrt_workdir_locate(spawner->board->terms.workdir_id, path, &ignored) == SD_OK)
    sd_remove_tree(path);
}

static sd_status start(mrt_spawner *self, int fd, const mrt_session_terms *terms, sd_error *err) {
  process_spawner *spawner = (process_spawner *)self;
  spawner->board->terms = *terms;
  spawner->board->outcome.status = SD_NEED_MORE;
  if (spawner->pid && mrt_session_process_send(spawner->control, fd, err) == SD_OK) return SD_OK;
  kill_child(self); // one that died between sessions
  SD_TRY(mrt_session_process_fork(spawner->options, spawner->board, &spawner->pid,
                                  &spawner->control, err));
  sd_status status = mrt_session_process_send(spawner->control, fd, err);
  if (status != SD_OK) kill_child(self);
  return status;
}

static void watch(mrt_spawner *self, mrt_watches *watches) {
  process_spawner *spawner = (process_spawner *)self;
  spawner->slot = spawner->pid ? mrt_watch(watches, spawner->control, POLLIN) : 0;
  if (!spawner->pid) mrt_watch_time(watches, MRT_NO_WAIT);
}

static sd_status step(mrt_spawner *self, const mrt_watches *watches, sd_error *err) {
  process_spawner *spawner = (process_spawner *)self;
  if (spawner->pid) {
    if (!mrt_events(watches, spawner->slot)) return SD_NEED_MORE;
    char done = 0;
    if (sd_read_exact(spawner->control, &done, 1, SD_NO_DEADLINE, err) != SD_OK) kill_child(self);
  }
  if (!session_finished(spawner))
    return sd_fail(err, SD_FAILED, "the session's process %s",
                   sd_describe_exit(spawner->wait_status).text);
  if (spawner->board->outcome.status == SD_OK) return SD_OK;
  *err = spawner->board->outcome;
  err->message[sizeof err->message - 1] = '\0'; // a kernel may have written anywhere
  return sd_error_status(err);
}

static void destroy(mrt_spawner *self) {
  process_spawner *spawner = (process_spawner *)self;
  sd_error ignored;
  // An idle child exits by itself, which lets a memory checker in it report.
  if (spawner->pid && session_finished(spawner) && shutdown(spawner->control, SHUT_WR) == 0)
    (void)!sd_wait_fd(spawner->control, 0, sd_deadline_in(idle_exit_patience_s), &ignored);
  kill_child(self);
  munmap(spawner->board, sizeof *spawner->board);
  free(spawner);
}

mrt_spawner *mrt_process_spawner_new(const mrt_server_options *options) {
  SD_AUTO_FREE process_spawner *spawner = malloc(sizeof *spawner);
  if (!spawner) return NULL;
  mrt_session_board *board =
      mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (board == MAP_FAILED) return NULL;
  *spawner = (process_spawner){
      {start, watch, step, kill_child, destroy, &board->state}, options, board, .control = -1};
  mrt_workdir_sweep();
  return &SD_MOVE(spawner)->base;
}
