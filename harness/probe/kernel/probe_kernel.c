// The kernel that the probe uploads, with an entry for each of TVM's calling conventions. For a
// board of another architecture, compile it and pass the result to `shakedown probe --kernel`:
//   $CC -shared -fPIC -O2 -o probe_kernel.so probe_kernel.c
#include "probe_kernel.h"

#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>
#include <time.h>

// DLPack's tensor, spelt out so that a cross compiler needs no header of TVM's.
typedef struct tensor {
  uint32_t *data;
  int32_t device_type, device_index, ndim;
  uint32_t dtype;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} tensor;

typedef union value {
  int64_t integer;
  tensor *tensor;
} value;

typedef struct tagged_value {
  int32_t tag, padding;
  value value;
} tagged_value;

// The server fills in the slot of its own dialect.
void (*__TVMFFIErrorSetRaisedFromCStr)(const char *kind, const char *message);
void (*__TVMAPISetLastError)(const char *message);

int probe(void *self, const tagged_value *arguments, int32_t count, tagged_value *result);
int probe_legacy(const value *arguments, const int *tags, int count, value *result, int *result_tag,
                 void *resource);

static int fail(const char *message) {
  if (__TVMFFIErrorSetRaisedFromCStr) __TVMFFIErrorSetRaisedFromCStr("RuntimeError", message);
  else if (__TVMAPISetLastError) __TVMAPISetLastError(message);
  return -1;
}

static void crash(void) {
  // A core file of the server would fill a board's disk, and writing it would count as recovery.
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  raise(SIGSEGV);
  __builtin_trap();
}

static int run(const tensor *in, const tensor *out, int64_t action) {
  if (action == SD_KERNEL_CRASH) crash();
  if (action == SD_KERNEL_FAIL) return fail("the probe asked this kernel to fail");
  struct timespec rest = {(time_t)(action / 1000), (long)(action % 1000) * 1000000};
  while (action > 0 && nanosleep(&rest, &rest) != 0) continue;
  for (int64_t i = 0; i < out->shape[0]; i++) out->data[i] = in->data[i] + 1;
  return 0;
}

int probe(void *self, const tagged_value *arguments, int32_t count, tagged_value *result) {
  if (count != 3) return fail("the probe's kernel takes three arguments");
  return run(arguments[0].value.tensor, arguments[1].value.tensor, arguments[2].value.integer);
}

// TVM 0.21 looks for the bare name, and later releases for this one.
extern __typeof__(probe) __tvm_ffi_probe __attribute__((alias("probe")));

int probe_legacy(const value *arguments, const int *tags, int count, value *result, int *result_tag,
                 void *resource) {
  if (count != 3) return fail("the probe's kernel takes three arguments");
  return run(arguments[0].tensor, arguments[1].tensor, arguments[2].integer);
}
