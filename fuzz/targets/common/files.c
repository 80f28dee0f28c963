#include "fuzz/targets/common/files.h"

#include <dirent.h>
#include <stdio.h>

#include "base/file.h"
#include "base/spawn.h"
#include "fuzz/support/target.h"

enum { FILE_MAX = 1 << 20 };

// PoCL's compiler leaks. The runtime is C, so none of its own memory comes from these libraries.
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void) {
  return "leak:libLLVM\nleak:libclang-cpp\nleak:libstdc++\n";
}

static sd_status compile_in(const char *folder, const char *source, const char *command,
                            sd_buffer *out, sd_error *err) {
  char path[PATH_MAX];
  SD_TRY(sd_path(path, err, "%s/kernel.c", folder));
  SD_TRY(sd_write_file(path, sd_bytes_of(source), err));
  const char *const argv[] = {"/bin/sh", "-c", command, NULL};
  SD_AUTO_BUFFER output = {0};
  int wait_status = 0;
  SD_TRY(sd_run(&(sd_spawn_options){.argv = argv, .directory = folder}, SD_NO_DEADLINE, FILE_MAX,
                &output, &wait_status, err));
  if (wait_status != 0)
    return sd_fail(err, SD_FAILED, "no kernel could be compiled: %s", sd_buffer_text(&output));
  SD_TRY(sd_path(path, err, "%s/out", folder));
  return sd_read_file(path, FILE_MAX, out, err);
}

void compile_kernel(const char *source, const char *command, sd_buffer *out) {
  char folder[PATH_MAX];
  sd_error err;
  if (sd_make_temp_dir("mrt-fuzz", folder, &err) != SD_OK) sd_fuzz_cannot_run("%s", err.message);
  sd_status status = compile_in(folder, source, command, out, &err);
  sd_remove_tree(folder);
  if (status != SD_OK) sd_fuzz_cannot_run("%s", err.message);
}

sd_status load_content(size_t file, sd_bytes content, DLDevice on, mrt_module **out,
                       sd_error *err) {
  char path[PATH_MAX];
  snprintf(path, PATH_MAX, "%s/mrt-fuzz-%d-%zu", sd_temp_root(), getpid(), file);
  FILE *written = fopen(path, "wxe");
  if (!written || fwrite(content.data, 1, content.size, written) != content.size || fclose(written))
    sd_fuzz_cannot_run("cannot write %s", path);
  sd_status status = mrt_module_load(path, on, out, err);
  unlink(path);
  return status;
}

size_t count_entries(const char *folder) {
  DIR *listing = opendir(folder);
  if (!listing) return 0;
  size_t count = 0;
  for (const struct dirent *entry; (entry = readdir(listing));) count += entry->d_name[0] != '.';
  closedir(listing);
  return count;
}

size_t count_descriptors_of(pid_t pid) {
  char folder[32];
  snprintf(folder, sizeof folder, "/proc/%d/fd", pid);
  return count_entries(folder);
}
