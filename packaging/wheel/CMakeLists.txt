# What `pip install` runs on a checkout. FERRULE_PREBUILT names an install to pack in place of a new build.
cmake_minimum_required(VERSION 3.19)
project(ferrule NONE)

set(checkout "${CMAKE_CURRENT_SOURCE_DIR}/../..")
set(tree "$ENV{FERRULE_PREBUILT}")
if(NOT tree)
  find_program(CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
  execute_process(COMMAND "${CARGO}" xtask dist WORKING_DIRECTORY "${checkout}" COMMAND_ERROR_IS_FATAL ANY)
  set(tree "${checkout}/target/dist")
endif()

set(home "${SKBUILD_DATA_DIR}/libexec/ferrule")
install(DIRECTORY "${tree}/" DESTINATION "${home}" USE_SOURCE_PERMISSIONS PATTERN libur_loader.so EXCLUDE)

# A wheel cannot hold symbolic links, so scripts stand for them.
file(WRITE "${CMAKE_BINARY_DIR}/libur_loader.so" "INPUT(libur_loader.so.0)\n")
install(FILES "${CMAKE_BINARY_DIR}/libur_loader.so" DESTINATION "${home}/lib")
foreach(program ferrule ferrule-conformance)
  install(PROGRAMS launch.sh DESTINATION "${SKBUILD_SCRIPTS_DIR}" RENAME ${program})
endforeach()
