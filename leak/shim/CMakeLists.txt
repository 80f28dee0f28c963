sd_libc_interposer(shakedown-shim)
target_sources(shakedown-shim PRIVATE ${PROJECT_SOURCE_DIR}/harness/devices/opencl/layer.c)
# A tail call would overwrite the frame from which a stack is read.
target_compile_options(shakedown-shim PRIVATE -fno-builtin-malloc -fno-builtin-calloc
                       -fno-builtin-free -fno-optimize-sibling-calls)
