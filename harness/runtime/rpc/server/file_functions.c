// The tvm.rpc.server.* functions: files of the work directory, and the modules loaded from them.
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

#include "runtime/kernel/load.h"
#include "runtime/object/containers.h"
#include "runtime/rpc/limits.h"
#include "runtime/rpc/server/functions.h"
#include "runtime/rpc/server/link.h"

static sd_status named_path(const mrt_invocation *call, char path[PATH_MAX], sd_error *err) {
  return mrt_workdir_file((mrt_workdir *)call->environment, call->args[0].text, path, err);
}

static sd_status check_file_size(uint64_t size, sd_error *err) {
  if (size <= MRT_FILE_MAX) return SD_OK;
  return sd_fail(err, SD_LIMIT, "a file of %llu bytes is over the limit of %d",
                 (unsigned long long)size, MRT_FILE_MAX);
}

static sd_status upload(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  char path[PATH_MAX];
  SD_TRY(check_file_size(call->args[1].bytes.size, err));
  SD_TRY(named_path(call, path, err));
  return sd_write_file(path, call->args[1].bytes, err);
}

static sd_status return_file(const char *path, mrt_value *result, sd_error *err) {
  struct stat info;
  if (stat(path, &info) == 0) SD_TRY(check_file_size((uint64_t)info.st_size, err));
  SD_AUTO_BUFFER contents = {0};
  SD_TRY(sd_read_file(path, MRT_FILE_MAX, &contents, err));
  return mrt_value_copy(mrt_bytes_value(sd_buffer_bytes(&contents)), result, err);
}

static sd_status download(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  char path[PATH_MAX];
  SD_TRY(named_path(call, path, err));
  return return_file(path, result, err);
}

// MetaSchedule removes the folder itself, which here lasts until the session ends.
static sd_status remove_file(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  char path[PATH_MAX];
  SD_TRY(named_path(call, path, err));
  if (!*sd_base_name(path) || remove(path) == 0 || errno == ENOENT) return SD_OK;
  return sd_fail_errno(err, "cannot remove %s", path);
}

static sd_status workpath(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  char path[PATH_MAX];
  SD_TRY(named_path(call, path, err));
  return mrt_value_copy(mrt_text_value(path), result, err);
}

static sd_status listdir(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  char path[PATH_MAX];
  SD_TRY(named_path(call, path, err));
  DIR *folder = opendir(path);
  if (!folder) return sd_fail_errno(err, "cannot list %s", path);
  SD_AUTO_BUFFER names = {0};
  for (struct dirent *entry; (entry = readdir(folder));)
    if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
      sd_buffer_printf(&names, "%s%s", names.size ? "," : "", entry->d_name);
  closedir(folder);
  SD_TRY(sd_buffer_check(&names, err));
  return mrt_value_copy(mrt_text_value(sd_buffer_text(&names)), result, err);
}

static sd_status linked_path(const mrt_invocation *call, char library[PATH_MAX], sd_error *err) {
  char path[PATH_MAX];
  SD_TRY(named_path(call, path, err));
  if (access(path, R_OK) != 0)
    return sd_fail_errno(err, "cannot load %s (upload it first)", sd_base_name(path));
  return mrt_link_library(path, call->deadline, library, err);
}

static sd_status load_module(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  char library[PATH_MAX];
  SD_TRY(linked_path(call, library, err));
  const mrt_workdir *workdir = (mrt_workdir *)call->environment;
  DLDevice device = mrt_has_extension(library, ".cl") ? workdir->opencl : MRT_CPU;
  mrt_module *module = NULL;
  SD_TRY(mrt_module_load(library, device, &module, err));
  *result = mrt_object_value(module);
  return SD_OK;
}

static sd_status download_linked(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  char library[PATH_MAX];
  SD_TRY(linked_path(call, library, err));
  return return_file(library, result, err);
}

static sd_status module_function(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  mrt_function *function = NULL;
  SD_TRY(mrt_module_find((mrt_module *)call->args[0].object, call->args[1].text, call->deadline,
                         &function, err));
  *result = mrt_object_value(function);
  return SD_OK;
}

const mrt_server_function mrt_file_functions[] = {
    {{"tvm.rpc.server.upload", {{"name", MRT_TEXT}, {"contents", MRT_BYTES}}}, upload},
    {{"tvm.rpc.server.download", {{"name", MRT_TEXT}}}, download},
    {{"tvm.rpc.server.remove", {{"name", MRT_TEXT}}}, remove_file},
    {{"tvm.rpc.server.workpath", {{"name", MRT_TEXT}}}, workpath},
    {{"tvm.rpc.server.listdir", {{"name", MRT_TEXT}}}, listdir},
    {{"tvm.rpc.server.load_module", {{"name", MRT_TEXT}}}, load_module},
    {{"tvm.rpc.server.download_linked_module", {{"name", MRT_TEXT}}}, download_linked},
    {{"tvm.rpc.server.ModuleGetFunction",
      {{"module", MRT_OBJECT, &mrt_module_type}, {"name", MRT_TEXT}, {"imports", MRT_BOOL}}},
     module_function},
    {.code = NULL},
};
