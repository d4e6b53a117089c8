add_library(cli STATIC connection.cpp inquiry.cpp render.cpp render_journal.cpp resize_options.cpp table.cpp)
target_link_libraries(cli PUBLIC api model PRIVATE journal kube)

add_executable(plimsoll main.cpp)
target_link_libraries(plimsoll PRIVATE cli CLI11::CLI11)
