"""Usage: with_bindings.py leaking|healthy. cuda-bindings goes through cuGetProcAddress."""

import sys

from cuda.bindings import driver


def get(result):
    assert result[0] == driver.CUresult.CUDA_SUCCESS, result
    return result[-1]


def done(release, made):
    if sys.argv[1] == "healthy":
        get(release(made))


get(driver.cuInit(0))
get(driver.cuCtxSetCurrent(get(driver.cuDevicePrimaryCtxRetain(0))))
image = b"image"
for trial in range(40):
    done(driver.cuMemFree, get(driver.cuMemAlloc(1 << 20)))  # device memory
    done(driver.cuMemFreeHost, get(driver.cuMemHostAlloc(1 << 20, 0)))  # pinned memory
    done(driver.cuModuleUnload, get(driver.cuModuleLoadData(image)))  # modules
    library = driver.cuLibraryLoadData(image, [], [], 0, [], [], 0)  # libraries
    done(driver.cuLibraryUnload, get(library))
    done(driver.cuStreamDestroy, get(driver.cuStreamCreate(0)))  # streams
    done(driver.cuEventDestroy, get(driver.cuEventCreate(0)))  # events
    done(driver.cuGraphDestroy, get(driver.cuGraphCreate(0)))  # graphs
    print("trial", trial, flush=True)
