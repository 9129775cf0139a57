# cmake -S examples/c -B build -DCMAKE_PREFIX_PATH=$PWD/target/dist && cmake --build build
cmake_minimum_required(VERSION 3.16)
project(ferrule_examples C)
find_package(Ferrule 0.1 REQUIRED)

foreach(example demo cooperative partition offset backends topology)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} Ferrule::Loader)
  target_compile_definitions(${example} PRIVATE IMAGES="${PROJECT_SOURCE_DIR}/../../conformance/kernels/images")
endforeach()
