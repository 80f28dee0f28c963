// Modules of an OpenCL device: programs built from source.
#include "runtime/device/opencl.h"
#include "runtime/kernel/opencl_kernel.h"

typedef struct program {
  mrt_loaded_module base;
  cl_program handle;
} program;

static void program_destroy(mrt_object *object) {
  program *self = (program *)object;
  if (self->handle && !mrt_opencl_inherited()) mrt_cl.clReleaseProgram(self->handle);
}

static const mrt_type program_type = {
    .name = "OpenCL module", .parent = &mrt_loaded_module_type, .destroy = program_destroy};

// OpenCL C forbids a kernel called "main", so that name means the program's only kernel.
static sd_status program_find(mrt_module *module, const char *name, sd_deadline deadline,
                              mrt_function **out, sd_error *err) {
  program *self = (program *)module;
  SD_TRY(mrt_device_check(self->base.device, err));
  char names[1024] = "";
  if (strcmp(name, "main") == 0) {
    cl_int code = mrt_cl.clGetProgramInfo(self->handle, CL_PROGRAM_KERNEL_NAMES, sizeof names - 1,
                                          names, NULL);
    if (code != CL_SUCCESS || !*names || strchr(names, ';')) return SD_OK;
    name = names;
  }
  return mrt_opencl_kernel_find(&self->base, self->handle, name, out, err);
}

static sd_status explain_build_failure(cl_program handle, cl_device_id id, sd_error *err) {
  size_t size = 0;
  mrt_cl.clGetProgramBuildInfo(handle, id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  SD_AUTO_FREE char *log = calloc(1, size + 1);
  if (log) mrt_cl.clGetProgramBuildInfo(handle, id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  return sd_fail(err, SD_FAILED, "it does not compile as OpenCL C:\n%s", log ? log : "");
}

sd_status mrt_opencl_program_load(mrt_artifact artifact, DLDevice device, mrt_loaded_module **out,
                                  sd_error *err) {
  if (artifact.content.size == 0 || memchr(artifact.content.data, 0, artifact.content.size))
    return sd_fail(err, SD_INVALID, "it is not OpenCL C source");
  MRT_AUTO program *self = mrt_object_new(&program_type, sizeof *self);
  if (!self) return sd_fail(err, SD_NO_MEMORY, "out of memory making a module");
  self->base.module.find = program_find;
  const char *source = (const char *)artifact.content.data;
  cl_int code = CL_SUCCESS;
  self->handle = mrt_cl.clCreateProgramWithSource(mrt_opencl_context(device.device_id), 1, &source,
                                                  &artifact.content.size, &code);
  SD_TRY(mrt_opencl_status(code, "making a program", err));
  cl_device_id id = mrt_opencl_id(device.device_id);
  code = mrt_cl.clBuildProgram(self->handle, 1, &id, "-cl-kernel-arg-info", NULL, NULL);
  if (code == CL_BUILD_PROGRAM_FAILURE) return explain_build_failure(self->handle, id, err);
  SD_TRY(mrt_opencl_status(code, "building a program", err));
  *out = (mrt_loaded_module *)SD_MOVE(self);
  return SD_OK;
}
