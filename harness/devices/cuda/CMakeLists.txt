# It is loaded into other people's programs: optimised, without sanitizers, and needing only libc.
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(options ${property})
  list(FILTER options EXCLUDE REGEX "sanitize|profile|coverage")
  set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()

sd_sources(sources)
add_library(shakedown-cuda MODULE ${sources})
set_target_properties(shakedown-cuda PROPERTIES C_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/shakedown)
# A tail call would overwrite the frame from which a stack is read.
target_compile_options(shakedown-cuda PRIVATE -O2 -fno-plt -fno-optimize-sibling-calls -fno-lto)
target_link_options(shakedown-cuda PRIVATE LINKER:-z,now LINKER:-z,defs
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
install(TARGETS shakedown-cuda DESTINATION libexec/shakedown)
add_dependencies(sd_watch shakedown-cuda)
