# find_package(Ferrule) gives the target Ferrule::Loader.
if(NOT TARGET Ferrule::Loader)
  get_filename_component(_ferrule_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(Ferrule::Loader SHARED IMPORTED)
  # An RPATH wins over an LD_LIBRARY_PATH that has Intel's loader. A RUNPATH would not.
  set_target_properties(Ferrule::Loader PROPERTIES
    IMPORTED_LOCATION "${_ferrule_prefix}/lib/libur_loader.so.0"
    IMPORTED_SONAME libur_loader.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${_ferrule_prefix}/include"
    INTERFACE_LINK_OPTIONS "LINKER:--disable-new-dtags")
  unset(_ferrule_prefix)
endif()
