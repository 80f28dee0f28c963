#include "runtime/rpc/server/workdir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#define NAME_PREFIX "mrt-work-"
enum { ID_DIGITS = 16, CREATE_ATTEMPTS = 4 };

static void destroy_workdir(mrt_object *object) {
  mrt_workdir *workdir = (mrt_workdir *)object;
  if (workdir->lock >= 0) sd_remove_tree(workdir->path);
  sd_close(&workdir->lock);
  free(workdir->path);
}

static const mrt_type workdir_type = {"work directory", .destroy = destroy_workdir};

mrt_workdir *mrt_workdir_new(uint64_t id) {
  mrt_workdir *workdir = mrt_object_new(&workdir_type, sizeof *workdir);
  if (!workdir) return NULL;
  workdir->id = id;
  workdir->lock = -1;
  workdir->opencl = (DLDevice){kDLOpenCL, 0};
  return workdir;
}

sd_status mrt_workdir_locate(uint64_t id, char out[PATH_MAX], sd_error *err) {
  char root[PATH_MAX];
  if (!realpath(sd_temp_root(), root))
    return sd_fail_errno(err, "cannot use %s (TMPDIR chooses another folder)", sd_temp_root());
  return sd_path(out, err, "%s/" NAME_PREFIX "%0*" PRIx64, root, ID_DIGITS, id);
}

// Locks a folder of ours that still exists, or returns -1.
static int lock_folder(const char *path, int operation) {
  SD_AUTO_FD fd =
      (int)TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat info;
  if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, operation)) != 0 || lstat(path, &info) != 0) return -1;
  return info.st_uid == geteuid() ? sd_move_fd(&fd) : -1;
}

static sd_status create_folder(mrt_workdir *workdir, sd_error *err) {
  char path[PATH_MAX];
  SD_TRY(mrt_workdir_locate(workdir->id, path, err));
  free(workdir->path);
  if (!(workdir->path = strdup(path)))
    return sd_fail(err, SD_NO_MEMORY, "out of memory for a path");
  // Another server's sweep may take the folder before it is locked.
  for (int attempt = 0; attempt < CREATE_ATTEMPTS && mkdir(path, 0700) == 0; attempt++) {
    if ((workdir->lock = lock_folder(path, LOCK_EX)) >= 0) return SD_OK;
    int cause = errno;
    rmdir(path);
    errno = cause;
  }
  return sd_fail_errno(err, "cannot make the work directory %s", path);
}

// A client may hand back what workpath gave it.
static const char *relative_name(const char *folder, const char *name) {
  size_t size = strlen(folder);
  if (strncmp(name, folder, size) == 0 && name[size] == '/') name += size + 1;
  while (strncmp(name, "./", 2) == 0) name += 2;
  return strcmp(name, ".") == 0 || strcmp(name, folder) == 0 ? "" : name;
}

sd_status mrt_workdir_file(mrt_workdir *workdir, const char *name, char out[PATH_MAX],
                           sd_error *err) {
  if (workdir->lock < 0) SD_TRY(create_folder(workdir, err));
  const char *relative = relative_name(workdir->path, name);
  if (strchr(relative, '/') || strcmp(relative, "..") == 0)
    return sd_fail(err, SD_DENIED,
                   "'%.200s' is not a name in the work directory; give a file name with no folder",
                   name);
  return sd_path(out, err, "%s/%s", workdir->path, relative);
}

static bool is_workdir_name(const char *name) {
  size_t size = strlen(NAME_PREFIX);
  return strncmp(name, NAME_PREFIX, size) == 0 && strlen(name) == size + ID_DIGITS &&
         strspn(name + size, "0123456789abcdef") == ID_DIGITS;
}

void mrt_workdir_sweep(void) {
  DIR *root = opendir(sd_temp_root());
  if (!root) return;
  for (struct dirent *entry; (entry = readdir(root));) {
    char path[PATH_MAX];
    sd_error ignored;
    if (!is_workdir_name(entry->d_name)) continue;
    if (sd_path(path, &ignored, "%s/%s", sd_temp_root(), entry->d_name) != SD_OK) continue;
    SD_AUTO_FD lock = lock_folder(path, LOCK_EX | LOCK_NB);
    if (lock >= 0) sd_remove_tree(path);
  }
  closedir(root);
}
