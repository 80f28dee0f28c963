#include "process/job.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include "base/io.h"
#include "process/scratch.h"
#include "testing/test.h"

static sd_deadline soon(void) { return sd_deadline_in(sd_test_seconds(30)); }

// Every process of the job holds the pipe that comes back in *output_fd.
static sd_job *start_script(const char *script, int *output_fd) {
  int ends[2];
  if (!sd_expect(pipe2(ends, O_CLOEXEC) == 0)) return NULL;
  *output_fd = ends[0];
  SD_AUTO_FD write_end = ends[1];
  sd_job *job = NULL;
  sd_error err;
  sd_spawn_options options = {.argv = (const char *[]){"sh", "-c", script, NULL},
                              .stdout_fd = write_end};
  sd_expect_ok(sd_job_start(&options, &job, &err), &err);
  return job;
}

SD_TEST(reports_how_the_command_ended) {
  SD_AUTO_FD output_fd = -1;
  SD_AUTO(sd_job) *job = start_script("exit 7", &output_fd);
  sd_require(job && sd_job_wait(job, soon()));
  sd_expect_text(sd_describe_exit(sd_job_wait_status(job)).text, "exited with status 7");
  sd_death death;
  sd_require(sd_job_death_after(job, 0, &death));
  sd_expect_text(death.name, "sh");
  sd_expect(!sd_job_death_after(job, death.when_ns, &death));
}

SD_TEST(keeps_and_ends_an_orphan_that_left_the_session) {
  SD_AUTO_FD output_fd = -1;
  SD_AUTO(sd_job) *job = start_script("setsid sleep 600 &", &output_fd);
  sd_require(job && sd_job_wait(job, soon()));
  SD_AUTO_PIDS members = {0};
  sd_job_members(job, &members);
  sd_require(members.count == 1);
  sd_expect(sd_job_end(job));
  sd_expect(kill(members.items[0], 0) != 0 && errno == ESRCH);
}

SD_TEST(a_missing_command_is_bad_usage) {
  SD_AUTO(sd_job) *job = NULL;
  sd_error err;
  sd_spawn_options options = {.argv = (const char *[]){"no-such-program", NULL}};
  sd_expect_status(sd_job_start(&options, &job, &err), SD_INVALID);
  sd_expect_contains(err.message, "cannot run no-such-program");
}

static _Noreturn void start_job_and_be_killed(int output_fd) {
  char folder[PATH_MAX];
  sd_job *job = NULL;
  sd_error err;
  sd_spawn_options options = {
      .argv = (const char *[]){"sh", "-c", "setsid sleep 600 & sleep 600", NULL},
      .stdout_fd = output_fd};
  setpgid(0, 0);
  setenv("TMPDIR", sd_test_dir(), 1);
  if (sd_scratch_dir("test", folder, &err) == SD_OK &&
      sd_job_start(&options, &job, &err) == SD_OK && write(output_fd, "!", 1) == 1)
    pause();
  _exit(1);
}

SD_TEST(nothing_outlives_a_tool_whose_group_is_killed) {
  int ends[2];
  sd_require(sd_test_dir() && pipe2(ends, O_CLOEXEC) == 0);
  SD_AUTO_FD output_fd = ends[0];
  pid_t tool = fork();
  if (tool == 0) start_job_and_be_killed(ends[1]);
  close(ends[1]);
  char byte;
  sd_error err;
  sd_expect_ok(sd_read_exact(output_fd, &byte, 1, soon(), &err), &err);
  sd_expect(rmdir(sd_test_dir()) != 0);
  kill(-tool, SIGKILL);
  sd_kill_child(tool);
  sd_expect_status(sd_read_exact(output_fd, &byte, 1, soon(), &err), SD_CLOSED);
  sd_deadline deadline = soon();
  while (rmdir(sd_test_dir()) != 0 && !sd_deadline_passed(deadline)) poll(NULL, 0, 5);
  sd_expect(access(sd_test_dir(), F_OK) != 0);
}
