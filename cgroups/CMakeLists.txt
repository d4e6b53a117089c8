add_library(cgroups STATIC brake.cpp counters.cpp file.cpp filesystem.cpp hierarchy.cpp limits.cpp note.cpp process.cpp systemd.cpp)
target_link_libraries(cgroups PUBLIC absl::statusor fmt::fmt PRIVATE absl::strings PkgConfig::libcgroup PkgConfig::libsystemd)
