# It is loaded into other people's programs: optimised, without sanitizers, and needing only libc.
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(options ${property})
  list(FILTER options EXCLUDE REGEX "sanitize|profile|coverage")
  set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()

sd_sources(sources)
set(python ${PROJECT_SOURCE_DIR}/harness/process/python)
add_library(shakedown-disturb MODULE ${sources} ${python}/layout.c ${python}/frames.c)
set_target_properties(shakedown-disturb PROPERTIES C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/shakedown)
target_compile_options(shakedown-disturb PRIVATE -O2 -U_FORTIFY_SOURCE -D__NO_INLINE__ -fno-plt
                       -fno-delete-null-pointer-checks -fno-lto)
target_link_options(shakedown-disturb PRIVATE -static-libgcc LINKER:-z,now LINKER:-z,defs
                    LINKER:--exclude-libs,ALL)
sd_preloaded(shakedown-disturb)
install(TARGETS shakedown-disturb DESTINATION libexec/shakedown)
