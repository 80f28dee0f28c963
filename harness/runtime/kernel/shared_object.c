#include "runtime/kernel/shared_object.h"

#include "base/file.h"
#include "base/io.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>

static bool fits(sd_bytes content, uint64_t offset, uint64_t size) {
  return offset <= content.size && size <= content.size - offset;
}

// The dynamic loader maps segments without checking the file's length, and dies of SIGBUS on one
// that an interrupted build or upload cut short.
static sd_status check_complete(sd_bytes content, sd_error *err) {
  ElfW(Ehdr) header;
  if (content.size < sizeof header || memcmp(content.data, ELFMAG, SELFMAG) != 0)
    return sd_fail(err, SD_INVALID, "it is not a shared library\n  Link it with cc -shared -fPIC");
  memcpy(&header, content.data, sizeof header);
  ElfW(Phdr) segment;
  if (header.e_phentsize != sizeof segment) return SD_OK; // dlopen names what it is instead
  bool complete = fits(content, header.e_phoff, header.e_phnum * sizeof segment);
  for (size_t i = 0; complete && i < header.e_phnum; i++) {
    memcpy(&segment, content.data + header.e_phoff + i * sizeof segment, sizeof segment);
    complete = segment.p_type != PT_LOAD || fits(content, segment.p_offset, segment.p_filesz);
  }
  if (complete) return SD_OK;
  return sd_fail(err, SD_INVALID, "it is cut short at %zu bytes\n  Build or upload it again",
                 content.size);
}

// dlopen answers with the library that it already has under a name, whatever the file now holds.
static bool is_taken(const char *name) {
  void *handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  if (handle) dlclose(handle);
  return handle != NULL;
}

static sd_status make_copy(mrt_artifact artifact, mrt_shared_object *out, char name[PATH_MAX],
                           sd_error *err) {
  char label[64];
  snprintf(label, sizeof label, "%s", sd_base_name(artifact.path));
  out->copy_fd = memfd_create(label, MFD_CLOEXEC);
  if (out->copy_fd < 0) return sd_fail_errno(err, "making a private copy");
  out->is_copy = true;
  SD_TRY(sd_write_all(out->copy_fd, artifact.content.data, artifact.content.size, SD_NO_DEADLINE,
                      err));
  return sd_path(name, err, "/proc/self/fd/%d", out->copy_fd);
}

sd_status mrt_shared_object_open(mrt_artifact artifact, mrt_shared_object *out, sd_error *err) {
  *out = (mrt_shared_object){0};
  SD_TRY(check_complete(artifact.content, err));
  // The file itself is preferred, since debuggers and profilers can then name its functions.
  char copy_name[PATH_MAX];
  if (is_taken(artifact.path)) SD_TRY(make_copy(artifact, out, copy_name, err));
  out->handle = dlopen(out->is_copy ? copy_name : artifact.path, RTLD_NOW | RTLD_LOCAL);
  return out->handle ? SD_OK : sd_fail(err, SD_INVALID, "%s", dlerror());
}

void mrt_shared_object_close(mrt_shared_object *object) {
  if (object->handle) dlclose(object->handle);
  if (object->is_copy) {
    // A library may refuse to unload, as C++ ones can. Its name must then stay reserved.
    char name[64];
    snprintf(name, sizeof name, "/proc/self/fd/%d", object->copy_fd);
    if (!is_taken(name)) close(object->copy_fd);
  }
  *object = (mrt_shared_object){0};
}
