add_library(settings STATIC settings.cpp)
target_link_libraries(settings PUBLIC eviction PRIVATE kube CLI11::CLI11)
