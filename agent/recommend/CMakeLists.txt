add_library(recommend STATIC cpu_forecast.cpp estimator.cpp forecast_model.cpp p95_model.cpp vpa_model.cpp)
target_link_libraries(recommend PUBLIC model)
