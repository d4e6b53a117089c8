add_proto_library(cri_proto runtime)
add_library(cri STATIC client.cpp)
target_link_libraries(cri PUBLIC absl::statusor PRIVATE cri_proto fmt::fmt nlohmann_json::nlohmann_json)
