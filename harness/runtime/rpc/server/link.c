#include "runtime/rpc/server/link.h"

#include <dirent.h>
#include <stdio.h>

#include "base/spawn.h"

enum { MEMBERS_MAX = 256, OUTPUT_MAX = 1 << 20 };
static const double link_patience_s = 120;

bool mrt_has_extension(const char *path, const char *extension) {
  const char *dot = strrchr(sd_base_name(path), '.');
  return dot && strcmp(dot, extension) == 0;
}

// The tool's own temporary files go into `folder` too, so that a kill leaves none elsewhere.
static sd_status run_tool(const char *const *argv, const char *folder, sd_deadline deadline,
                          sd_error *err) {
  char temporary[PATH_MAX];
  SD_TRY(sd_path(temporary, err, "TMPDIR=%s", folder));
  sd_spawn_options options = {argv,
                              .env = (const char *[]){temporary, sd_missing_path_setting(), NULL},
                              .directory = folder, .stdin_fd = SD_FD_NULL, .die_with_parent = true};
  SD_AUTO_BUFFER output = {0};
  int wait_status = 0;
  SD_TRY(sd_run(&options, deadline, OUTPUT_MAX, &output, &wait_status, err));
  if (wait_status == 0) return SD_OK;
  return sd_fail(err, SD_FAILED, "%s %s: %s", argv[0], sd_describe_exit(wait_status).text,
                 sd_buffer_text(&output));
}

// `inputs` holds `count` paths, each with its NUL.
static sd_status link_inputs(const char *inputs, size_t count, const char *folder,
                             const char *library, sd_deadline deadline, sd_error *err) {
  const char *compiler = getenv("CC");
  char draft[PATH_MAX];
  SD_TRY(sd_path(draft, err, "%s/.linked", folder));
  const char *argv[MEMBERS_MAX + 8] = {compiler && *compiler ? compiler : "cc", "-shared", "-fPIC",
                                       "-o", draft};
  size_t used = 5;
  for (; count > 0; count--, inputs += strlen(inputs) + 1) argv[used++] = inputs;
  argv[used] = "-lm";
  SD_TRY(run_tool(argv, folder, deadline, err));
  // Renamed, because an earlier library of this name may still be loaded.
  return rename(draft, library) == 0 ? SD_OK : sd_fail_errno(err, "cannot write %s", library);
}

static int is_member(const struct dirent *entry) {
  return entry->d_name[0] != '.' && (entry->d_type == DT_REG || entry->d_type == DT_UNKNOWN);
}

static sd_status link_archive(const char *path, const char *folder, const char *library,
                              sd_deadline deadline, sd_error *err) {
  SD_TRY(run_tool((const char *[]){"tar", "-xof", path, NULL}, folder, deadline, err));
  struct dirent **members = NULL;
  int count = scandir(folder, &members, is_member, alphasort);
  if (count < 0) return sd_fail_errno(err, "cannot read %s", folder);
  SD_AUTO_BUFFER inputs = {0};
  for (int i = 0; i < count; i++) {
    sd_buffer_printf(&inputs, "./%s%c", members[i]->d_name, 0);
    free(members[i]);
  }
  free(members);
  SD_TRY(sd_buffer_check(&inputs, err));
  if (count == 0 || count > MEMBERS_MAX)
    return sd_fail(err, SD_LIMIT, "the archive has %d files at its top; 1 to %d can be linked",
                   count, MEMBERS_MAX);
  return link_inputs(sd_buffer_text(&inputs), (size_t)count, folder, library, deadline, err);
}

sd_status mrt_link_library(const char *path, sd_deadline deadline, char out[PATH_MAX],
                           sd_error *err) {
  bool is_archive = mrt_has_extension(path, ".tar");
  if (!is_archive && !mrt_has_extension(path, ".o")) return sd_path(out, err, "%s", path);
  char folder[PATH_MAX];
  SD_TRY(sd_path(out, err, "%s.so", path));
  SD_TRY(sd_path(folder, err, "%s-XXXXXX", path));
  if (!mkdtemp(folder)) return sd_fail_errno(err, "cannot make a folder beside %s", path);
  deadline = sd_deadline_min(deadline, sd_deadline_in(link_patience_s));
  sd_status status = is_archive ? link_archive(path, folder, out, deadline, err)
                                : link_inputs(path, 1, folder, out, deadline, err);
  sd_remove_tree(folder);
  return status == SD_OK ? SD_OK : sd_wrap(err, "cannot link %s", sd_base_name(path));
}
