sd_library(sd_replay LINKS sd_core EXCEPT workloads)
add_subdirectory(workloads)
sd_tests(LINKS sd_replay)
