sd_sources(sources)
sd_program(mrt-workload libexec/shakedown SOURCES ${sources} LINKS mrt)
sd_program(mrt-workload-defects libexec/shakedown SOURCES ${sources} LINKS mrt_defects)
