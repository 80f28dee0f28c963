// Version 1 of the fingerprint, which stored baselines hold. No rule here may change, so it shares
// none with today's code.
#include <fnmatch.h>

#include "base/file.h"
#include "report/finding.h"

static bool matches_any(const char *text, const char *const *patterns) {
  for (; text && *patterns; patterns++)
    if (fnmatch(*patterns, text, 0) == 0) return true;
  return false;
}

static bool counts(const sd_frame *frame) {
  static const char *const system_modules[] = {
      "libc.so*", "libc-[0-9]*", "libpthread*", "ld-linux*",   "libm.so*",     "libstdc++*",
      "libc++*",  "libgcc_s*",   "libgomp*",    "libomp*",     "libffi*",      "libpython*",
      "python",   "python[23]*", "vgpreload_*", "lib?san.so*", "libubsan.so*", "libclang_rt*",
      "\\[vdso*", "linux-vdso*", NULL};
  static const char *const system_paths[] = {"/usr/include/*",   "*/include/c++/*",
                                             "*/lib-dynload/*",  "*/compiler-rt/*",
                                             "*/libsanitizer/*", NULL};
  static const char *const python_library[] = {"*/lib/python[23]*", "*/lib64/python[23]*",
                                               "<frozen *", NULL};
  static const char *const python_packages[] = {"*/site-packages/*", "*/dist-packages/*", NULL};
  static const char *const checker_functions[] = {"__interceptor_*", "__?san*", "__ubsan*",
                                                  "__sanitizer*", NULL};
  if (!frame->function) return false;
  if (frame->python)
    return !matches_any(frame->file, python_library) || matches_any(frame->file, python_packages);
  if (frame->module && matches_any(sd_base_name(frame->module), system_modules)) return false;
  return !matches_any(frame->module, system_paths) && !matches_any(frame->file, system_paths) &&
         !matches_any(frame->function, checker_functions);
}

uint64_t sd_former_text_term(const char *text) {
  uint64_t hash = sd_hash(SD_HASH_START, sd_bytes_of(text ? text : ""));
  return sd_random_next(&hash);
}

uint64_t sd_former_stack_term(const sd_stack *stack, size_t depth, bool with_python) {
  SD_AUTO_BUFFER names = {0};
  SD_EACH(frame, &stack->frames) {
    if ((frame->python && !with_python) || !counts(frame)) continue;
    if (depth-- == 0) break;
    const char *clone = strstr(frame->function, " [clone");
    size_t size = clone ? (size_t)(clone - frame->function) : strcspn(frame->function, ".");
    sd_buffer_printf(&names, "%.*s\n", (int)size, frame->function);
  }
  return sd_former_text_term(sd_buffer_text(&names));
}

bool sd_former_stack_is_named(const sd_stack *stack) {
  const sd_frame *innermost = NULL;
  SD_EACH(frame, &stack->frames) {
    if (frame->python) continue;
    if (counts(frame)) return true;
    if (!innermost) innermost = frame;
  }
  return innermost && innermost->function;
}

void sd_finding_add_former_fingerprint(sd_finding *finding, uint64_t sum) {
  bool known = sum == finding->fingerprint;
  SD_EACH(former, &finding->former_fingerprints) known |= *former == sum;
  if (!known) *SD_PUSH(&finding->former_fingerprints) = sum;
}
