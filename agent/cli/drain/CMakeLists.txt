add_library(cli_drain STATIC commands.cpp constraints.cpp evictions.cpp objects.cpp render.cpp requests.cpp
                             survey.cpp)
target_link_libraries(cli_drain PUBLIC drain PRIVATE cli absl::strings)
