sd_sources(sources)
sd_program(shakedown bin SOURCES ${sources}
           LINKS sd_suite sd_gate sd_replay sd_fuzz sd_probe sd_hang sd_leak sd_report)
sd_tests()
