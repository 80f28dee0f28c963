# The shim is loaded into other people's programs, so it is built in the same way in every
# configuration: optimised, without sanitizers or fuzzers' probes, and needing nothing but libc.
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(options ${property})
  list(FILTER options EXCLUDE REGEX "sanitize|profile|coverage")
  set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()

sd_sources(sources)
set(python ${PROJECT_SOURCE_DIR}/harness/process/python)
add_library(shakedown-shim MODULE ${sources} ${python}/layout.c ${python}/frames.c)
set_target_properties(shakedown-shim PROPERTIES C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/shakedown)
# It defines libc's functions, so the compiler may assume nothing of them and the headers may not
# inline them. A tail call would overwrite the frame from which a stack is read.
target_compile_options(shakedown-shim PRIVATE -O2 -U_FORTIFY_SOURCE -D__NO_INLINE__ -fno-plt
                       -fno-builtin-malloc -fno-builtin-calloc -fno-builtin-free
                       -fno-delete-null-pointer-checks -fno-optimize-sibling-calls -fno-lto)
target_link_options(shakedown-shim PRIVATE -static-libgcc LINKER:-z,now LINKER:-z,defs
                    LINKER:--exclude-libs,ALL)
sd_preloaded(shakedown-shim)
install(TARGETS shakedown-shim DESTINATION libexec/shakedown)
