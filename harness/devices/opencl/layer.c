#include "devices/opencl/layer.h"

#include <stdatomic.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

cl_icd_dispatch layer_below[LAYER_LOADERS_MAX];
static cl_icd_dispatch layers[LAYER_LOADERS_MAX];

EXPORT cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_ret) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (name != CL_LAYER_API_VERSION || (value && size < sizeof version)) return CL_INVALID_VALUE;
  if (value) memcpy(value, &version, sizeof version);
  if (size_ret) *size_ret = sizeof version;
  return CL_SUCCESS;
}

// LAYER_LOADERS_MAX if there are too many.
static size_t number_loader(const cl_icd_dispatch *target) {
  static const cl_icd_dispatch *_Atomic targets[LAYER_LOADERS_MAX];
  for (size_t n = 0; n < LAYER_LOADERS_MAX; n++) {
    const cl_icd_dispatch *known = NULL;
    if (atomic_compare_exchange_strong(&targets[n], &known, target) || known == target) return n;
  }
  return LAYER_LOADERS_MAX;
}

EXPORT cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *target, cl_uint *entries_ret,
                          const cl_icd_dispatch **dispatch_ret) {
  const cl_uint known = sizeof *layers / sizeof(void *);
  if (!target || !entries_ret || !dispatch_ret) return CL_INVALID_VALUE;
  size_t n = number_loader(target);
  if (n == LAYER_LOADERS_MAX) {
    layer_fill(n, NULL);
    return CL_INVALID_VALUE;
  }
  *entries_ret = entries < known ? entries : known;
  memcpy(&layer_below[n], target, *entries_ret * sizeof(void *));
  layers[n] = layer_below[n];
  if (!layer_fill(n, &layers[n])) return CL_INVALID_VALUE;
  *dispatch_ret = &layers[n];
  return CL_SUCCESS;
}

// Loaders from 2026 on ask for these two instead. They are newer than some headers.
// NOLINTBEGIN(readability-redundant-declaration)
cl_int clInitLayerWithProperties(cl_uint entries, const cl_icd_dispatch *target,
                                 cl_uint *entries_ret, const cl_icd_dispatch **dispatch_ret,
                                 const cl_ulong *properties);
cl_int clDeinitLayer(void);
// NOLINTEND(readability-redundant-declaration)

EXPORT cl_int clInitLayerWithProperties(cl_uint entries, const cl_icd_dispatch *target,
                                        cl_uint *entries_ret, const cl_icd_dispatch **dispatch_ret,
                                        const cl_ulong *properties) {
  return clInitLayer(entries, target, entries_ret, dispatch_ret);
}

EXPORT cl_int clDeinitLayer(void) { return CL_SUCCESS; }
