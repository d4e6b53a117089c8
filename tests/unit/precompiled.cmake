# Most of an unoptimised build is spent parsing the same library headers, so the whole tree shares one parse.
file(CONFIGURE OUTPUT headers.cpp CONTENT "")
add_library(headers STATIC ${CMAKE_CURRENT_BINARY_DIR}/headers.cpp)
target_link_libraries(headers PRIVATE absl::statusor spdlog::spdlog PkgConfig::grpc++ PkgConfig::protobuf GTest::gmock)
# With no timestamp in it, ccache can reuse it.
target_compile_options(headers PRIVATE -pthread "SHELL:-Xclang -fno-pch-timestamp")
target_precompile_headers(
  headers PRIVATE
  <algorithm> <condition_variable> <deque> <filesystem> <fstream> <future> <random> <ranges> <span> <thread> <variant>
  <absl/status/statusor.h> <absl/time/time.h> <gmock/gmock.h> <google/protobuf/message.h> <grpcpp/grpcpp.h>
  <nlohmann/json.hpp> <spdlog/spdlog.h>)

function(share_headers_below directory)
  get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
  list(REMOVE_ITEM targets headers)
  foreach(target ${targets})
    get_target_property(type ${target} TYPE)
    if(type STREQUAL STATIC_LIBRARY OR target MATCHES "^fuzz_|_tests$|simulation")
      target_compile_options(${target} PRIVATE -pthread)
      target_precompile_headers(${target} REUSE_FROM headers)
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
  foreach(child ${children})
    share_headers_below(${child})
  endforeach()
endfunction()
share_headers_below(${PROJECT_SOURCE_DIR})
