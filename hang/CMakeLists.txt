sd_library(sd_hang LINKS sd_core m)
sd_tests(LINKS sd_hang)
