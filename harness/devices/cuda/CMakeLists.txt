sd_preloaded_library(shakedown-cuda ../log_writer.c)
# A tail call would overwrite the frame from which a stack is read.
target_compile_options(shakedown-cuda PRIVATE -fno-optimize-sibling-calls)
target_link_options(shakedown-cuda PRIVATE
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
add_dependencies(sd_watch shakedown-cuda)
