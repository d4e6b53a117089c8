add_proto_library(api journal node targets fleet)

add_library(dial STATIC dial.cpp)
target_link_libraries(dial PUBLIC model PRIVATE cgroups PkgConfig::grpc++ absl::strings)
