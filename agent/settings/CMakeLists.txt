add_library(settings STATIC settings.cpp)
target_link_libraries(settings PUBLIC eviction settings_table)

add_library(settings_table STATIC table.cpp)
target_link_libraries(settings_table PUBLIC model PRIVATE kube CLI11::CLI11)
