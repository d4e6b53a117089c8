add_library(recommend INTERFACE)
target_link_libraries(recommend INTERFACE model)
