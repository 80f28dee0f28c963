// Prints what the loader tells a program that has no driver. With -DPRELOAD it is a library that
// wraps puts, as another tool's preload might.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

#ifdef PRELOAD
int puts(const char *text) {
  int (*next)(const char *) = dlsym(RTLD_NEXT, "puts");
  fputs("wrapped: ", stdout);
  return next(text);
}
#else
static void show(void *handle, const char *name) {
  void *found = dlsym(handle, name);
  const char *error = dlerror();
  printf("%s: %s, %s\n", name, found ? "found" : "absent", error ? error : "no error");
}

int main(void) {
  puts(dlerror() ? "an error at the start" : "no error at the start");
  const char *names[] = {"cuInit", "cuMemAlloc_v2", "cuGetProcAddress_v2", "cuserid", "missing"};
  void *handles[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_LAZY)};
  for (int i = 0; i < 15; i++) show(handles[i / 5], names[i % 5]);
}
#endif
