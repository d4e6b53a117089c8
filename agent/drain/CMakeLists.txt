add_library(drain STATIC budgets.cpp cluster.cpp contest.cpp forecast.cpp placement.cpp rules.cpp scene.cpp
                         waiting.cpp)
target_link_libraries(drain PUBLIC kube model)
