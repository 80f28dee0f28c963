#include "base/spawn.h"

#include <errno.h>
#include <sys/wait.h>

#include "testing/test.h"

static sd_deadline soon(void) { return sd_deadline_in(sd_test_seconds(30)); }

static bool has_no_child(void) { return waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD; }

SD_TEST(runs_in_the_given_folder_and_environment) {
  setenv("SD_REMOVED", "present", 1);
  sd_spawn_options options = {
      .argv =
          (const char *[]){"sh", "-c", "echo $PWD $SD_ADDED ${SD_REMOVED-gone} >&2; exit 3", NULL},
      .env = (const char *[]){"SD_ADDED=old", "SD_ADDED=new", "SD_REMOVED", NULL},
      .directory = "/"};
  SD_AUTO_BUFFER output = {0};
  int wait_status = 0;
  sd_error err;
  sd_require_ok(sd_run(&options, soon(), 100, &output, &wait_status, &err), &err);
  sd_expect_text(sd_buffer_text(&output), "/ new gone\n");
  sd_expect_text(sd_describe_exit(wait_status).text, "exited with status 3");
}

SD_TEST(a_failed_run_leaves_no_child) {
  static const struct {
    const char *argv[3];
    double patience_s;
    sd_status status;
  } rows[] = {{{"no-such-program"}, 600, SD_NOT_FOUND},
              {{"sleep", "600"}, 0.01, SD_TIMEOUT},
              {{"yes"}, 600, SD_LIMIT}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].argv[0]);
    SD_AUTO_BUFFER output = {0};
    int wait_status = 0;
    sd_error err;
    sd_spawn_options options = {.argv = rows[i].argv, .own_group = true};
    sd_deadline deadline = sd_deadline_in(rows[i].patience_s);
    sd_expect_status(sd_run(&options, deadline, 1000, &output, &wait_status, &err), rows[i].status);
    sd_expect(has_no_child());
  }
}
