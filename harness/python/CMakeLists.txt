sd_tests()
