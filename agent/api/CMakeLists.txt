add_proto_library(api journal node targets fleet)
add_proto_library(report_api report)
add_proto_library(keda_api keda)

add_library(dial STATIC dial.cpp)
target_link_libraries(dial PUBLIC model PRIVATE cgroups token PkgConfig::grpc++ absl::strings)
