#include "runtime/measure/build_job.h"

#include "base/file.h"
#include "base/spawn.h"
#include "runtime/object/containers.h"
#include "runtime/object/registry.h"
#include "runtime/rpc/limits.h"

enum { DIAGNOSTICS_MAX = 16 << 20 };

// Enough of kernel/abi.h to write a kernel without any header, which also keeps compiling quick.
static const char c_prelude[] =
    "struct mrt_dl { void *data; int device[2], ndim, dtype; long long *shape, *strides, at; };\n"
    "struct mrt_any { int tag, zero; struct mrt_dl *tensor; };\n"
    "#define MRT_KERNEL(name) int __tvm_ffi_##name(void *mrt_self, const struct mrt_any *mrt_args,"
    " int mrt_count, void *mrt_result)\n"
    "#define MRT_DATA(i) ((void *)((char *)mrt_args[i].tensor->data + mrt_args[i].tensor->at))\n"
    "#define MRT_SHAPE(i, axis) (mrt_args[i].tensor->shape[axis])\n"
    "#define MRT_FAIL(kind, text) ({ void TVMFFIErrorSetRaisedFromCStr(const char *, const char *);"
    " TVMFFIErrorSetRaisedFromCStr(kind, text); -1; })\n";

static sd_status return_blob(const sd_buffer *content, mrt_value *result, sd_error *err) {
  SD_TRY(sd_buffer_check(content, err));
  return mrt_value_copy(mrt_bytes_value(sd_buffer_bytes(content)), result, err);
}

static sd_status run_compiler(const mrt_array *compiler, const char *folder, const char *source,
                              const char *library, sd_error *err) {
  const char *added[] = {"-shared", "-fPIC", "-o", library, source, "-lm", NULL};
  SD_AUTO_FREE const char **argv = calloc(compiler->count + SD_COUNT(added), sizeof *argv);
  if (!argv) return sd_fail(err, SD_NO_MEMORY, "out of memory starting the compiler");
  for (size_t i = 0; i < compiler->count; i++) argv[i] = mrt_value_text(compiler->items[i]);
  memcpy(argv + compiler->count, added, sizeof added);
  if (!argv[0]) return sd_fail(err, SD_INVALID, "the compiler's name is not text");
  // A compiler that is killed leaves its temporary files where the builder will remove them.
  char temporary[PATH_MAX];
  SD_TRY(sd_path(temporary, err, "TMPDIR=%s", folder));
  SD_AUTO_BUFFER diagnostics = {0};
  int wait_status;
  // No deadline: the pool ends the whole process group, with whatever the compiler has started.
  SD_TRY(sd_run(
      &(sd_spawn_options){.argv = argv,
                          .env = (const char *[]){temporary, sd_missing_path_setting(), NULL}},
      SD_NO_DEADLINE, DIAGNOSTICS_MAX, &diagnostics, &wait_status, err));
  if (wait_status == 0) return SD_OK;
  return sd_fail(err, SD_FAILED, "%s %s\n%s", argv[0], sd_describe_exit(wait_status).text,
                 sd_buffer_text(&diagnostics));
}

static sd_status compile_c(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  const char *folder = call->args[2].text;
  char source_path[PATH_MAX], library_path[PATH_MAX];
  SD_TRY(sd_path(source_path, err, "%s/%d.c", folder, getpid()));
  SD_TRY(sd_path(library_path, err, "%s/%d.so", folder, getpid()));
  SD_AUTO_BUFFER source = {0};
  sd_buffer_printf(&source, "%s%s", c_prelude, call->args[0].text);
  SD_TRY(sd_buffer_check(&source, err));
  SD_TRY(sd_write_file(source_path, sd_buffer_bytes(&source), err));
  SD_AUTO_BUFFER library = {0};
  sd_status status =
      run_compiler(MRT_VALUE_AS(mrt_array, call->args[1]), folder, source_path, library_path, err);
  if (status == SD_OK) status = sd_read_file(library_path, MRT_FILE_MAX, &library, err);
  unlink(source_path);
  unlink(library_path);
  return status == SD_OK ? return_blob(&library, result, err) : status;
}

static sd_status keep_source(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  return mrt_value_copy(mrt_bytes_value(sd_bytes_of(call->args[0].text)), result, err);
}

static sd_status specialise(const char *source, const mrt_array *defines, sd_buffer *out,
                            sd_error *err) {
  for (size_t i = 0; i < defines->count; i++) {
    const char *define = mrt_value_text(defines->items[i]);
    if (!define || strpbrk(define, "\r\n"))
      return sd_fail(err, SD_INVALID, "a define must be one line of text");
    size_t name_size = strcspn(define, "=");
    sd_buffer_printf(out, "#define %.*s %s\n", (int)name_size, define,
                     define[name_size] ? define + name_size + 1 : "1");
  }
  sd_buffer_printf(out, "#line 1 \"kernel\"\n%s", source);
  return sd_buffer_check(out, err);
}

static sd_status build(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  SD_AUTO_BUFFER source = {0};
  SD_TRY(specialise(call->args[1].text, MRT_VALUE_AS(mrt_array, call->args[2]), &source, err));
  mrt_value args[] = {mrt_text_value(sd_buffer_text(&source)), call->args[3], call->args[4]};
  const char *compile_function = call->args[0].text;
  SD_TRY(mrt_registry_call(compile_function, args, SD_COUNT(args), call->deadline, result, err));
  if (MRT_VALUE_AS(mrt_blob, *result)) return SD_OK;
  return sd_fail(err, SD_FAILED, "%s returned %s, not a blob", compile_function,
                 mrt_value_type_name(*result));
}

#define COMPILE_PARAMETERS                                                                         \
  { {"source", MRT_TEXT}, {"compiler", MRT_OBJECT, &mrt_array_type}, {"folder", MRT_TEXT}, }

sd_status mrt_register_build_jobs(sd_error *err) {
  static const mrt_signature compile_c_signature = {MRT_COMPILE_C, COMPILE_PARAMETERS};
  static const mrt_signature keep_source_signature = {MRT_COMPILE_ON_DEVICE, COMPILE_PARAMETERS};
  static const mrt_signature build_signature = {MRT_BUILD_JOB,
                                                {{"compile_function", MRT_TEXT},
                                                 {"source", MRT_TEXT},
                                                 {"defines", MRT_OBJECT, &mrt_array_type},
                                                 {"compiler", MRT_OBJECT, &mrt_array_type},
                                                 {"folder", MRT_TEXT}}};
  SD_TRY(mrt_register_typed(&compile_c_signature, compile_c, NULL, err));
  SD_TRY(mrt_register_typed(&keep_source_signature, keep_source, NULL, err));
  return mrt_register_typed(&build_signature, build, NULL, err);
}
