#include "leak/judge/growth.h"

void sd_series_add_to(const sd_series *series, sd_measure measure, const sd_axis *axis,
                      double *values) {
  double value = 0;
  for (size_t i = 0, next = 0; i < axis->count; i++) {
    while (next < series->changes.count && series->changes.items[next].sample <= axis->samples[i])
      value = (double)series->changes.items[next++].amount.of[measure];
    values[i] += value;
  }
}

const sd_resource_words *sd_words_for(sd_resource resource) {
  static const char free_it[] =
      "Find what keeps these blocks: a cache or list without a bound, a cycle of references, or a "
      "path that does not free. Bound it, or restart the worker after each batch.";
  static const char unmap_it[] = "Unmap the whole of each mapping when its trial ends.";
  static const char join_it[] = "Tell each thread when its work is over, and join or detach it.";
  static const char reap_it[] = "Wait for every child, and on a timeout kill its whole process "
                                "group, so that what it started ends with it.";
  static const char release_it[] =
      "Match every create and retain with a release, on failing paths too.";
  static const sd_resource_words words[SD_RESOURCES] = {
      [SD_RESOURCE_HEAP] = {SD_GROWTH_HEAP, "heap", "blocks", true, "allocated", free_it},
      [SD_RESOURCE_PYTHON_OBJECTS] = {SD_GROWTH_HEAP, "heap", "blocks", true, "allocated", free_it},
      [SD_RESOURCE_MAPPING] = {SD_GROWTH_MAPPING, "mappings", NULL, true, "mapped", unmap_it},
      [SD_RESOURCE_RESERVATION] = {SD_GROWTH_MAPPING, "reserved addresses", NULL, true, "mapped",
                                   unmap_it},
      [SD_RESOURCE_FD] = {SD_GROWTH_FD, "descriptors", "descriptors", false, "opened",
                          "Close it on every path, the failing ones too."},
      [SD_RESOURCE_THREAD] = {SD_GROWTH_THREAD, "threads, running or unjoined", "threads", false,
                              "started", join_it},
      [SD_RESOURCE_PROCESS] = {SD_GROWTH_PROCESS, "processes", "processes", false, "started",
                               reap_it},
      [SD_RESOURCE_FILE] = {SD_GROWTH_FILE, "temporary files", "files", false, "created",
                            "Remove each trial's files when it ends, and check that this works: "
                            "rmdir fails on a folder that is not empty."},
      [SD_RESOURCE_CL_BUFFER] = {SD_GROWTH_DEVICE, "OpenCL buffers", "objects", true, "created",
                                 release_it},
      [SD_RESOURCE_CL_QUEUE] = {SD_GROWTH_DEVICE, "OpenCL queues", "objects", false, "created",
                                release_it},
      [SD_RESOURCE_CL_EVENT] = {SD_GROWTH_DEVICE, "OpenCL events", "objects", false, "created",
                                release_it},
      [SD_RESOURCE_CL_PROGRAM] = {SD_GROWTH_DEVICE, "OpenCL programs", "objects", false, "created",
                                  release_it},
      [SD_RESOURCE_CL_KERNEL] = {SD_GROWTH_DEVICE, "OpenCL kernels", "objects", false, "created",
                                 release_it},
      [SD_RESOURCE_CL_CONTEXT] = {SD_GROWTH_DEVICE, "OpenCL contexts", "objects", false, "created",
                                  release_it},
      [SD_RESOURCE_CL_SAMPLER] = {SD_GROWTH_DEVICE, "OpenCL samplers", "objects", false, "created",
                                  release_it},
      [SD_RESOURCE_LIBRARY] = {SD_GROWTH_MAPPING, "loaded code", NULL, true, "loaded",
                               "Give each module an owner that unloads it with dlclose."},
      [SD_RESOURCE_TASK] = {SD_GROWTH_THREAD, "running threads", "threads", false, "started",
                            join_it},
      [SD_RESOURCE_TREE] = {SD_GROWTH_PROCESS, "processes in its tree", "processes", false,
                            "started", reap_it},
      [SD_RESOURCE_RESIDENT] = {SD_GROWTH_HEAP, "resident memory", NULL, true, "allocated",
                                "Run it where the shim can see the heap, to learn which stack "
                                "allocates this and to rule out fragmentation."},
      [SD_RESOURCE_MAPPED] = {SD_GROWTH_MAPPING, "mappings", NULL, true, "mapped", unmap_it},
  };
  return &words[resource];
}

void sd_growth_free(sd_growth *growth) {
  free(growth->shares.items);
  free(growth->values);
  sd_stack_free(&growth->stack);
}

void sd_growths_free(sd_growths *growths) {
  SD_EACH(growth, growths) sd_growth_free(growth);
  free(growths->items);
}
