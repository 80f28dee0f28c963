sd_library(sd_hang LINKS sd_watch sd_disturb)
sd_tests(LINKS sd_hang)
