#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io.h"

sd_status sd_path(char out[PATH_MAX], sd_error *err, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int size = vsnprintf(out, PATH_MAX, format, arguments);
  va_end(arguments);
  if (size >= 0 && size < PATH_MAX) return SD_OK;
  return sd_fail(err, SD_LIMIT, "the path %.60s... is longer than %d bytes", out, PATH_MAX - 1);
}

const char *sd_base_name(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash ? slash + 1 : path;
}

static int open_file(const char *path, int flags) {
  return (int)TEMP_FAILURE_RETRY(open(path, flags | O_CLOEXEC, 0666));
}

sd_status sd_read_file(const char *path, size_t size_max, sd_buffer *out, sd_error *err) {
  SD_AUTO_FD fd = open_file(path, O_RDONLY);
  if (fd < 0) return sd_fail_errno(err, "cannot read %s", path);
  if (sd_read_all(fd, size_max, SD_NO_DEADLINE, out, err) != SD_OK)
    return sd_wrap(err, "cannot read %s", path);
  return SD_OK;
}

static bool is_replaceable(const char *path) {
  struct stat info;
  return lstat(path, &info) != 0 || S_ISREG(info.st_mode);
}

// Creates the file that is renamed to `path` once it is whole.
static sd_status open_draft(const char *path, char draft[PATH_MAX], int *fd, sd_error *err) {
  int folder_size = (int)(sd_base_name(path) - path);
  SD_TRY(sd_path(draft, err, "%.*s.draft-%d-%llx", folder_size, path, gettid(),
                 (unsigned long long)sd_now_ns()));
  *fd = open_file(draft, O_WRONLY | O_CREAT | O_EXCL);
  return *fd < 0 ? sd_fail_errno(err, "cannot write %s", path) : SD_OK;
}

static sd_status write_contents(int fd, const char *path, sd_bytes contents, sd_error *err) {
  if (sd_write_all(fd, contents.data, contents.size, SD_NO_DEADLINE, err) == SD_OK) return SD_OK;
  return sd_wrap(err, "cannot write %s", path);
}

sd_status sd_write_file(const char *path, sd_bytes contents, sd_error *err) {
  SD_AUTO_FD fd = -1;
  if (!is_replaceable(path)) {
    fd = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
    if (fd < 0) return sd_fail_errno(err, "cannot write %s", path);
    return write_contents(fd, path, contents, err);
  }
  char draft[PATH_MAX];
  SD_TRY(open_draft(path, draft, &fd, err));
  sd_status status = write_contents(fd, path, contents, err);
  if (status == SD_OK && (close(sd_move_fd(&fd)) != 0 || rename(draft, path) != 0))
    status = sd_fail_errno(err, "cannot write %s", path);
  if (status != SD_OK) unlink(draft);
  return status;
}

sd_status sd_check_writable(const char *path, sd_error *err) {
  struct stat info;
  if (!*path) return sd_fail(err, SD_INVALID, "cannot write to an empty file name");
  bool exists = stat(path, &info) == 0;
  if (!exists && errno != ENOENT) return sd_fail_errno(err, "cannot write %s", path);
  if (exists && S_ISDIR(info.st_mode))
    return sd_fail(err, SD_INVALID, "cannot write %s: it is a folder", path);
  if (exists && !is_replaceable(path))
    return access(path, W_OK) == 0 ? SD_OK : sd_fail_errno(err, "cannot write %s", path);
  char draft[PATH_MAX];
  SD_AUTO_FD fd = -1;
  SD_TRY(open_draft(path, draft, &fd, err));
  unlink(draft);
  return SD_OK;
}

const char *sd_temp_root(void) {
  const char *root = getenv("TMPDIR");
  return root && *root ? root : "/tmp";
}

sd_status sd_make_temp_dir(const char *prefix, char out[PATH_MAX], sd_error *err) {
  // Absolute, so that it holds in a process that changes folder.
  char root[PATH_MAX];
  if (realpath(sd_temp_root(), root)) {
    SD_TRY(sd_path(out, err, "%s/%s-XXXXXX", root, prefix));
    if (mkdtemp(out)) return SD_OK;
  }
  return sd_fail_errno(err, "cannot make a folder in %s (TMPDIR chooses another)", sd_temp_root());
}

sd_status sd_make_dirs(const char *path, sd_error *err) {
  char partial[PATH_MAX];
  SD_TRY(sd_path(partial, err, "%s/", path));
  for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    if (mkdir(partial, 0777) != 0 && errno != EEXIST)
      return sd_fail_errno(err, "cannot make the folder %s", partial);
    *slash = '/';
  }
  // With the trailing slash this fails for anything but a folder.
  if (access(partial, F_OK) != 0) return sd_fail_errno(err, "cannot make the folder %s", path);
  return SD_OK;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk) {
  remove(path);
  return 0;
}

bool sd_remove_tree(const char *path) {
  struct stat info;
  nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
  return lstat(path, &info) != 0 && errno == ENOENT;
}

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

const char *sd_missing_path_setting(void) { return getenv("PATH") ? NULL : "PATH=" DEFAULT_PATH; }

static bool is_program(const char *path) {
  struct stat info;
  return stat(path, &info) == 0 && S_ISREG(info.st_mode) && access(path, X_OK) == 0;
}

sd_status sd_find_program(const char *name, char out[PATH_MAX], sd_error *err) {
  if (strchr(name, '/')) {
    if (is_program(name)) return sd_path(out, err, "%s", name);
    return sd_fail(err, SD_ABSENT, "%s is not an executable file", name);
  }
  const char *folder = getenv("PATH");
  if (!folder) folder = DEFAULT_PATH;
  for (;;) {
    int size = (int)strcspn(folder, ":");
    if (sd_path(out, err, "%.*s%s/%s", size, folder, size ? "" : ".", name) == SD_OK &&
        is_program(out))
      return SD_OK;
    if (!folder[size]) return sd_fail(err, SD_ABSENT, "%s is not on PATH", name);
    folder += size + 1;
  }
}
