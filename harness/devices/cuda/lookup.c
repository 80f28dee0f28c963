// Gives our wrappers to those who find the driver's functions by dlsym or cuGetProcAddress.
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "devices/cuda/entries.h"
#include "devices/cuda/preload.h"
#include "process/arch/x86_64/dlsym.h"

typedef void *dlsym_function(void *handle, const char *name);

static void *_Atomic driver; // a handle, once one of its functions has been called
static void *_Atomic address_in_driver;

// Another preload may have a dlsym of its own, which only libc's can find.
static dlsym_function *next_dlsym(void) {
  static dlsym_function *_Atomic next;
  if (next) return next;
  dlsym_function *libcs = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", SD_DLSYM_VERSION);
  next = (dlsym_function *)libcs(RTLD_NEXT, "dlsym");
  return next;
}

static bool is_ours(const void *address) {
  Dl_info module, own;
  return dladdr(address, &module) && dladdr(cuda_entries, &own) &&
         module.dli_fbase == own.dli_fbase;
}

static bool lies_in(const void *address, const char *file_name_start) {
  Dl_info module;
  if (!address || !dladdr(address, &module)) return false;
  const char *slash = strrchr(module.dli_fname, '/');
  return !strncmp(slash ? slash + 1 : module.dli_fname, file_name_start, strlen(file_name_start));
}

// A driver that an extension brought along is not in the global scope.
static void *open_driver(void) {
  Dl_info module;
  if (address_in_driver && dladdr(address_in_driver, &module))
    return dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  void *handle = dlopen(SD_CUDA_DRIVER ".1", RTLD_LAZY | RTLD_NOLOAD);
  return handle ? handle : dlopen(SD_CUDA_DRIVER, RTLD_LAZY | RTLD_NOLOAD);
}

void *cuda_next(const char *symbol) {
  int saved = errno;
  void *next = next_dlsym()(RTLD_NEXT, symbol);
  if (!next && !driver) driver = open_driver();
  if (!next && driver) next = next_dlsym()(driver, symbol);
  if (!next) dlerror();
  errno = saved;
  return next;
}

uintptr_t cuda_current_context(void) {
  typedef int getter(uintptr_t * context);
  static getter *_Atomic get;
  if (!get) get = (getter *)cuda_next("cuCtxGetCurrent");
  getter *function = get;
  if (!function || function(&cuda_thread.context) != CUDA_SUCCESS) cuda_thread.context = 0;
  cuda_thread.knows_context = true;
  return cuda_thread.context;
}

static void *wrap(cuda_entry *entry, void *function) {
  address_in_driver = function;
  entry->next_found = (cuda_function *)function;
  return (void *)entry->wrapper;
}

static void note_unknown(const char *name) {
  if (shakedown_cuda_counter) shakedown_cuda_counter->note_unknown(name);
}

static cuda_entry *entry_of_symbol(const char *symbol) {
  for (cuda_entry *entry = cuda_entries; entry->symbol; entry++)
    if (strcmp(entry->symbol, symbol) == 0) return entry;
  return NULL;
}

// Whether the symbol is some version of a function that we wrap.
static bool is_of_wrapped_name(const char *symbol) {
  size_t size = strcspn(symbol, "_");
  for (const cuda_entry *entry = cuda_entries; entry->symbol; entry++)
    if (strncmp(entry->name, symbol, size) == 0 && !entry->name[size]) return true;
  return false;
}

// Whoever asks for RTLD_NEXT is a wrapper too, and calls reach it through ours.
static __attribute__((used)) dlsym_function *choose_dlsym(void *handle, const char *symbol,
                                                          void **answer) {
  dlsym_function *next = next_dlsym();
  if (handle == RTLD_NEXT || !symbol || symbol[0] != 'c' || symbol[1] != 'u' ||
      cuda_thread.in_driver || !is_of_wrapped_name(symbol))
    return next;
  void *function = next(handle, symbol);
  if (!lies_in(function, SD_CUDA_DRIVER)) return next;
  cuda_entry *entry = entry_of_symbol(symbol);
  if (!entry) note_unknown(symbol);
  *answer = entry ? wrap(entry, function) : function;
  return NULL;
}
SD_DEFINE_DLSYM(choose_dlsym);

// The driver gives the newest version that is no newer than the one asked for.
static cuda_entry *entry_of_version(const char *name, int version, bool per_thread) {
  cuda_entry *best = NULL;
  for (cuda_entry *entry = cuda_entries; entry->symbol; entry++) {
    if (entry->version > version || (entry->per_thread && !per_thread) ||
        strcmp(entry->name, name) != 0)
      continue;
    if (!best || entry->version >= best->version) best = entry;
  }
  return best;
}

enum { LOOKUP_NAME, LOOKUP_OUT, LOOKUP_VERSION, LOOKUP_FLAGS, LOOKUP_STATUS };

static bool is_same_as_newest_known(const cuda_call *call, const void *function) {
  void *known = NULL;
  int status = 0;
  cuda_call again = *call;
  again.arguments[LOOKUP_OUT] = (uintptr_t)&known;
  again.arguments[LOOKUP_VERSION] = CUDA_NEWEST_KNOWN;
  again.arguments[LOOKUP_STATUS] = (uintptr_t)&status;
  return cuda_pass_on(&again) == CUDA_SUCCESS && known == function;
}

int cuda_looks_up(cuda_call *call) {
  const uintptr_t per_thread_flag = 2;
  int result = cuda_pass_on(call), version = (int)call->arguments[LOOKUP_VERSION];
  const char *name = (const char *)call->arguments[LOOKUP_NAME];
  void **out = (void **)call->arguments[LOOKUP_OUT];
  if (result != CUDA_SUCCESS || !name || !out || !*out || !is_of_wrapped_name(name) ||
      is_ours(*out))
    return result;
  cuda_entry *entry =
      entry_of_version(name, version, call->arguments[LOOKUP_FLAGS] & per_thread_flag);
  if (entry && (version <= CUDA_NEWEST_KNOWN || is_same_as_newest_known(call, *out)))
    *out = wrap(entry, *out);
  else note_unknown(name);
  return result;
}
