#include "fuzz/corpus/files.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

enum { DEPTH_MAX = 16 };

static int compare_paths(const void *a, const void *b) {
  return strcmp(*(char *const *)a, *(char *const *)b);
}

static void list_entries(const char *folder, unsigned char wanted_type, sd_strings *out) {
  DIR *listing = opendir(folder);
  if (!listing) return;
  size_t first = out->count;
  for (const struct dirent *entry; (entry = readdir(listing));) {
    if (entry->d_name[0] == '.') continue;
    unsigned type = entry->d_type;
    struct stat info;
    if ((type == DT_UNKNOWN || type == DT_LNK) &&
        fstatat(dirfd(listing), entry->d_name, &info, 0) == 0)
      type = IFTODT(info.st_mode);
    if (type == wanted_type) sd_strings_add(out, "%s/%s", folder, entry->d_name);
  }
  closedir(listing);
  if (out->count > first)
    qsort(out->items + first, out->count - first, sizeof *out->items, compare_paths);
}

void sd_list_folders(const char *folder, sd_strings *out) { list_entries(folder, DT_DIR, out); }
void sd_list_files(const char *folder, sd_strings *out) { list_entries(folder, DT_REG, out); }

static void list_tree(const char *folder, int depth, sd_strings *out) {
  sd_list_files(folder, out);
  SD_AUTO_STRINGS folders = {0};
  if (depth < DEPTH_MAX) sd_list_folders(folder, &folders);
  SD_EACH(inner, &folders) list_tree(*inner, depth + 1, out);
}

void sd_list_inputs(const char *folder, sd_strings *out) {
  SD_AUTO_STRINGS files = {0};
  list_tree(folder, 0, &files);
  SD_EACH(file, &files) {
    if (strcmp(sd_base_name(*file), "dictionary") != 0) sd_strings_add(out, "%s", *file);
  }
}

sd_status sd_corpus_add(const char *corpus, sd_bytes input, sd_error *err) {
  char path[PATH_MAX];
  SD_TRY(sd_path(path, err, "%s/%016" PRIx64, corpus, sd_hash(SD_HASH_START, input)));
  return access(path, F_OK) == 0 ? SD_OK : sd_write_file(path, input, err);
}

sd_status sd_corpus_add_file(const char *corpus, const char *path, sd_error *err) {
  SD_AUTO_BUFFER input = {0};
  sd_status status = sd_read_file(path, SD_FUZZ_INPUT_BYTES_MAX, &input, err);
  if (status != SD_OK) return status == SD_NOT_FOUND ? SD_OK : status;
  return sd_corpus_add(corpus, sd_buffer_bytes(&input), err);
}

sd_status sd_corpus_mirror(const char *from, const char *to, sd_error *err) {
  SD_TRY(sd_make_dirs(to, err));
  SD_AUTO_STRINGS files = {0};
  sd_list_files(from, &files);
  SD_EACH(file, &files) {
    SD_AUTO_FREE char *twin = sd_format("%s/%s", to, sd_base_name(*file));
    if (link(*file, twin) == 0 || errno == EEXIST || errno == ENOENT) continue;
    SD_AUTO_BUFFER input = {0};
    if (sd_read_file(*file, SD_FUZZ_INPUT_BYTES_MAX, &input, err) == SD_OK)
      SD_TRY(sd_write_file(twin, sd_buffer_bytes(&input), err));
  }
  return SD_OK;
}

static bool file_holds(const char *path, sd_bytes input) {
  struct stat info;
  if (stat(path, &info) != 0 || (size_t)info.st_size != input.size) return false;
  SD_AUTO_BUFFER held = {0};
  sd_error err;
  return sd_read_file(path, input.size, &held, &err) == SD_OK && held.size == input.size &&
         (!input.size || memcmp(held.data, input.data, input.size) == 0);
}

bool sd_corpus_remove(const char *corpus, sd_bytes input) {
  SD_AUTO_STRINGS files = {0};
  sd_list_files(corpus, &files);
  bool found = false;
  SD_EACH(file, &files) found |= file_holds(*file, input) && unlink(*file) == 0;
  return found;
}

int64_t sd_disk_usage_bytes(const char *folder) {
  SD_AUTO_STRINGS files = {0};
  list_tree(folder, 0, &files);
  int64_t bytes = 0;
  SD_EACH(file, &files) {
    struct stat info;
    if (lstat(*file, &info) == 0 && info.st_nlink)
      bytes += info.st_blocks * 512 / (int64_t)info.st_nlink;
  }
  return bytes;
}
