add_library(resize STATIC ceiling.cpp cpu_relief.cpp history.cpp plan.cpp recommendation.cpp refusal.cpp rescue.cpp)
target_link_libraries(resize PUBLIC model)
