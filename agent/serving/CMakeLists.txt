find_package(OpenSSL REQUIRED)

add_library(serving STATIC launch.cpp lifecycle.cpp logging.cpp process.cpp web.cpp)
target_link_libraries(serving PUBLIC cgroups settings_table spdlog::spdlog PkgConfig::prometheus-cpp-core
                              PRIVATE nlohmann_json::nlohmann_json PkgConfig::cpp-httplib PkgConfig::libsystemd PkgConfig::grpc++
                                      OpenSSL::SSL absl::synchronization)
