sd_library(sd_suite LINKS sd_hang sd_leak sd_gate)
