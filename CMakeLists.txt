cmake_minimum_required(VERSION 4.4)
project(plimsoll VERSION 0.1.0 LANGUAGES CXX)
# Clang, with GCC's standard library, is for the linter, the sanitizers and the fuzzers.
if(NOT (CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 16) AND NOT SANITIZERS)
  message(FATAL_ERROR "Plimsoll needs GCC 16, not ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")
endif()

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
# CRI has a field named `linux`, which the GNU dialects define as a macro.
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Most of a file's time goes to the libraries' templates, which ten files compiled as one share.
option(CMAKE_UNITY_BUILD "Compile files in batches" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 10)
set(CMAKE_UNITY_BUILD_RELOCATABLE ON)
# GCC takes a batch's files for headers, where an anonymous type would be a mistake.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
# Clang's analyzer looks into included sources only under this name.
set(PLIMSOLL_UNITY_BUILD_FILENAME_PREFIX UnifiedSource_)
define_property(TARGET PROPERTY UNITY_BUILD_FILENAME_PREFIX INITIALIZE_FROM_VARIABLE PLIMSOLL_UNITY_BUILD_FILENAME_PREFIX)

add_compile_options(-Wall -Wextra -Wconversion -Wno-sign-conversion -Wshadow -Wno-missing-field-initializers
                    -fstack-protector-strong -ffunction-sections)
# Debian's Abseil includes <ciso646>, which warns.
add_compile_options(-Wno-cpp)
# Symbols are bound at start-up, so that no emergency waits for the dynamic linker.
add_link_options(-Wl,--as-needed,--gc-sections,-z,relro,-z,now)
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/generated)
add_compile_definitions(PLIMSOLL_VERSION="${PROJECT_VERSION}")

set(SANITIZERS "" CACHE STRING "As for -fsanitize")
if(SANITIZERS)
  # Debian's libraries are built with NDEBUG and no sanitizer, so nothing here may change a type's layout.
  add_compile_options(-fsanitize=${SANITIZERS} -fno-sanitize-recover=all -gline-tables-only -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${SANITIZERS})
endif()

include(packaging/runtime.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(ZLIB REQUIRED)
foreach(package libbpf libcgroup libcurl libsystemd grpc++ protobuf cpp-httplib prometheus-cpp-core)
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${package})
endforeach()
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_PLUGIN grpc_cpp_plugin REQUIRED)

# Builds the messages and stubs of each NAME.proto that follows, in the current folder, as the library TARGET.
function(add_proto_library target)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(out ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  add_library(${target} STATIC)
  foreach(name ${ARGN})
    set(stem ${out}/${folder}/${name})
    add_custom_command(
      OUTPUT ${stem}.pb.cc ${stem}.pb.h ${stem}.grpc.pb.cc ${stem}.grpc.pb.h
      COMMAND ${PROTOC} -I ${PROJECT_SOURCE_DIR} --cpp_out=${out} --grpc_out=${out}
              --plugin=protoc-gen-grpc=${GRPC_PLUGIN} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.proto
      DEPENDS ${name}.proto)
    target_sources(${target} PRIVATE ${stem}.pb.cc ${stem}.grpc.pb.cc)
  endforeach()
  target_compile_options(${target} PRIVATE -w)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(${target} PUBLIC PkgConfig::grpc++ PkgConfig::protobuf)
endfunction()

add_subdirectory(cgroups)
add_subdirectory(cri)
add_subdirectory(ebpf)
foreach(folder model threads eviction resize recommend kube drain api settings serving journal daemon aggregator cli)
  add_subdirectory(agent/${folder})
endforeach()
add_subdirectory(packaging)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/simulation)
  add_subdirectory(tests/unit)
  add_subdirectory(tests/lab)
  add_subdirectory(tests/bench)
endif()
