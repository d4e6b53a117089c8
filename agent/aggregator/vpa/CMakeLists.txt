add_library(aggregator_vpa_policy STATIC attempt.cpp limit_range.cpp need.cpp recommender.cpp reconcile.cpp
                                         rollout.cpp sizer.cpp stance.cpp)
target_link_libraries(aggregator_vpa_policy PUBLIC aggregator_cluster recommend)

add_library(aggregator_vpa STATIC controller.cpp operator.cpp)
target_link_libraries(aggregator_vpa PUBLIC aggregator_fleet aggregator_vpa_policy aggregator_webhook)
