// Counts what the tree has made under the temporary directory or /dev/shm and not yet removed.
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "base/file.h"
#include "leak/census/internal.h"

enum { FILES_MAX = 1 << 18, PRUNED_FROM = 4096 };

typedef struct made_file {
  uint32_t stack;
  pid_t pid;
  UT_hash_handle hh;
  char path[];
} made_file;

struct sd_file_census {
  char root[PATH_MAX];
  char workplace[PATH_MAX]; // the working directory, if it is inside the root: results go there
  char ignored[PATH_MAX];
  struct timespec began;
  uint32_t read, stuck_at;
  size_t prune_at;
  made_file *made;
  const char *gap;
};

static bool is_inside(const char *path, const char *folder) {
  size_t size = strlen(folder);
  return size && strncmp(path, folder, size) == 0 && path[size] == '/';
}

sd_file_census *sd_file_census_new(void) {
  sd_file_census *files = sd_alloc(1, sizeof *files);
  if (!realpath(sd_temp_root(), files->root)) *files->root = '\0';
  if (!realpath(".", files->workplace) || !is_inside(files->workplace, files->root))
    *files->workplace = '\0';
  clock_gettime(CLOCK_REALTIME_COARSE, &files->began);
  files->prune_at = PRUNED_FROM;
  return files;
}

void sd_census_ignore_folder(sd_census *census, const char *folder) {
  if (!realpath(folder, census->files->ignored)) *census->files->ignored = '\0';
}

static void forget(sd_file_census *files, made_file *file) {
  HASH_DEL(files->made, file); // NOLINT(clang-analyzer-core.NullDereference)
  free(file);
}

void sd_file_census_free(sd_file_census *files) {
  while (files && files->made) forget(files, files->made);
  free(files);
}

const char *sd_file_census_gap(const sd_file_census *files) { return files->gap; }

// False too for a file that was there before the run, and has only been opened with O_CREAT.
static bool look_at(const sd_file_census *files, const char *path, struct statx *status) {
  if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW,
            STATX_TYPE | STATX_SIZE | STATX_BTIME | STATX_NLINK, status) != 0)
    return false;
  bool linked = !S_ISDIR(status->stx_mode) && status->stx_nlink > 1;
  if (!(status->stx_mask & STATX_BTIME) || linked) return true;
  return status->stx_btime.tv_sec != files->began.tv_sec
             ? status->stx_btime.tv_sec > files->began.tv_sec
             : status->stx_btime.tv_nsec >= files->began.tv_nsec;
}

static void prune(sd_file_census *files) {
  made_file *file, *next;
  struct statx status;
  HASH_ITER(hh, files->made, file, next) {
    if (!look_at(files, file->path, &status)) forget(files, file);
  }
  files->prune_at = 2 * HASH_COUNT(files->made) + PRUNED_FROM;
}

// A program may name /tmp itself, whatever TMPDIR says. A folder that was already there may be
// somebody's home or cache, so only what hangs from /tmp by the tree's own doing counts.
static bool hangs_from_tmp(const sd_file_census *files, const char *folder) {
  made_file *made = NULL;
  HASH_FIND_STR(files->made, folder, made);
  return made || strcmp(folder, "/tmp") == 0;
}

// The last part is left as it is, since it may be a link. The caller frees the result.
static char *temporary_path(const sd_file_census *files, char *logged) {
  for (size_t size = strlen(logged); size > 1 && logged[size - 1] == '/';) logged[--size] = '\0';
  char *slash = strrchr(logged, '/');
  char folder[PATH_MAX];
  if (!slash || slash == logged) return NULL;
  *slash = '\0';
  if (!realpath(logged, folder)) return NULL;
  SD_AUTO_FREE char *path = sd_format("%s/%s", folder, slash + 1);
  bool temporary =
      is_inside(path, files->root) || is_inside(path, "/dev/shm") || hangs_from_tmp(files, folder);
  bool is_kept = is_inside(path, files->workplace) || is_inside(path, files->ignored);
  return temporary && !is_kept ? SD_MOVE(path) : NULL;
}

static void remember(sd_census *census, const sd_logged_file *entry) {
  sd_file_census *files = census->files;
  char logged[SD_LOGGED_PATH_MAX + 1] = {0};
  memcpy(logged, entry->path, SD_LOGGED_PATH_MAX);
  SD_AUTO_FREE char *path = faccessat(AT_FDCWD, logged, F_OK, AT_SYMLINK_NOFOLLOW) == 0
                                ? temporary_path(files, logged)
                                : NULL;
  made_file *file = NULL;
  if (path) HASH_FIND_STR(files->made, path, file);
  if (!path || file) return;
  if (HASH_COUNT(files->made) >= files->prune_at) prune(files);
  if (HASH_COUNT(files->made) >= FILES_MAX) {
    files->gap = "there are more temporary files than the census can follow";
    return;
  }
  size_t size = strlen(path) + 1;
  file = sd_alloc(1, sizeof *file + size);
  file->stack = sd_site_stack(census->shared, entry->site);
  file->pid = entry->pid;
  memcpy(file->path, path, size);
  HASH_ADD_STR(files->made, path, file);
}

void sd_census_read_file_log(sd_census *census) {
  if (!census->shared) return;
  sd_file_census *files = census->files;
  uint32_t logged = census->shared->files_logged;
  if (logged - files->read > SD_FILE_LOG_SIZE) {
    files->gap = "files were made faster than the census could follow";
    files->read = logged - SD_FILE_LOG_SIZE;
  }
  for (; files->read != logged; files->read++) {
    const sd_logged_file *entry = &census->shared->files[files->read % SD_FILE_LOG_SIZE];
    if (entry->sequence == files->read + 1) {
      remember(census, entry);
    } else if (files->stuck_at != files->read + 1) {
      files->stuck_at = files->read + 1; // being written; if it still is next time, its writer died
      return;
    }
  }
}

void sd_count_files(sd_census *census) {
  sd_census_read_file_log(census);
  made_file *file, *next;
  HASH_ITER(hh, census->files->made, file, next) {
    struct statx status;
    if (!look_at(census->files, file->path, &status)) {
      forget(census->files, file);
      continue;
    }
    bool is_folder = S_ISDIR(status.stx_mode);
    sd_counter *counter =
        sd_counter_of(&census->tree, (sd_counter_key){.resource = SD_RESOURCE_FILE,
                                                      .type = is_folder ? "folders" : "files",
                                                      .stack = file->stack});
    counter->amount.of[SD_ITEMS]++;
    if (!is_folder) counter->amount.of[SD_BYTES] += (int64_t)status.stx_size;
    counter->series->actor = file->pid;
    made_file *folder = NULL;
    HASH_FIND(hh, census->files->made, file->path,
              (unsigned)(strrchr(file->path, '/') - file->path), folder);
    if (folder) sd_series_link(counter->series, folder->stack);
    sd_set_text(&counter->series->example, "%s", file->path);
  }
}
