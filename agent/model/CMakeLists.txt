add_library(model STATIC pod.cpp quantity.cpp text.cpp)
target_link_libraries(model PUBLIC absl::statusor fmt::fmt PRIVATE absl::time)
