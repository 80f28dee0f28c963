sd_library(sd_replay LINKS sd_watch EXCEPT workloads)
add_subdirectory(workloads)
sd_tests(LINKS sd_replay)
