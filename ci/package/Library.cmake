# libmrt for other projects: find_package(mrt) gives mrt::mrt, and pkg-config knows mrt.
include(CMakePackageConfigHelpers)

install(TARGETS mrt sd_base DESTINATION lib COMPONENT library)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/harness/base ${PROJECT_SOURCE_DIR}/harness/runtime
        DESTINATION include/mrt COMPONENT library FILES_MATCHING PATTERN *.h PATTERN tests EXCLUDE
        PATTERN program EXCLUDE
        # These are no part of its interface.
        REGEX "/base/(ci_log|eviction|install|json|memory|sequence|sorted)\\.h$" EXCLUDE)

configure_file(mrt.pc.in mrt.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/mrt.pc DESTINATION lib/pkgconfig COMPONENT library)

write_basic_package_version_file(mrtConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES mrtConfig.cmake ${CMAKE_CURRENT_BINARY_DIR}/mrtConfigVersion.cmake
        DESTINATION lib/cmake/mrt COMPONENT library)
