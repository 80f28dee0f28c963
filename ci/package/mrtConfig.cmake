include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_library(MRT_JANSSON_LIBRARY jansson)
if(NOT MRT_JANSSON_LIBRARY)
  set(mrt_FOUND FALSE)
  set(mrt_NOT_FOUND_MESSAGE "mrt needs Jansson; Debian's package is libjansson-dev")
  return()
endif()

if(NOT TARGET mrt::mrt)
  # The real path, since /lib is a link to /usr/lib and there is no /include.
  get_filename_component(_mrt_here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
  get_filename_component(_mrt_prefix "${_mrt_here}/../../.." ABSOLUTE)
  add_library(mrt::mrt STATIC IMPORTED)
  set_target_properties(mrt::mrt PROPERTIES
    IMPORTED_LOCATION "${_mrt_prefix}/lib/libmrt.a"
    INTERFACE_INCLUDE_DIRECTORIES "${_mrt_prefix}/include/mrt"
    INTERFACE_COMPILE_DEFINITIONS _GNU_SOURCE
    INTERFACE_LINK_LIBRARIES
      "${_mrt_prefix}/lib/libsd_base.a;${MRT_JANSSON_LIBRARY};Threads::Threads;${CMAKE_DL_LIBS};m"
    INTERFACE_LINK_OPTIONS -rdynamic)
  unset(_mrt_here)
  unset(_mrt_prefix)
endif()
