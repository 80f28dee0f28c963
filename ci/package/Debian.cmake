# `cpack` in the build folder writes the package.
set(SHAKEDOWN_PACKAGER "The shakedown project <shakedown@example.invalid>" CACHE STRING
    "The Maintainer field of the Debian package")
set(CPACK_GENERATOR DEB)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_PACKAGE_CONTACT ${SHAKEDOWN_PACKAGER})
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
"shakedown watches unmodified programs, such as an auto-tuner and its workers,
for hangs and growth, probes RPC servers with faults, and gates all of that in
CI. It comes with mrt, a reference runtime that speaks Apache TVM's protocols.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
    GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# Nothing is stripped: the stacks of `replay` and `fuzz` come from the debug information.
# dpkg-shlibdeps finds the libraries. `run` needs no other program, and other commands these.
# Without llvm-14 the stacks of a fuzz find have no names, and its fingerprint changes.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "afl++, gcc, libc6-dev, llvm-14, valgrind")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "libdlpack-dev, libjansson-dev, opencl-c-headers, pocl-opencl-icd, slurm-client")
include(CPack)
