add_library(kube STATIC cluster.cpp http.cpp kubeconfig.cpp kubelet_config.cpp objects.cpp selector.cpp
                        vpa.cpp vpa_object.cpp watch.cpp yaml.cpp)
target_link_libraries(kube PUBLIC eviction resize yaml-cpp nlohmann_json::nlohmann_json
                           PRIVATE cgroups PkgConfig::libcurl absl::strings)
