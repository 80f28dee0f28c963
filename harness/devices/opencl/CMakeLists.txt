sd_preloaded_library(shakedown-opencl ../log_writer.c)
add_dependencies(sd_watch shakedown-opencl)
