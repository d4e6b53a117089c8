add_library(token STATIC token.cpp)
target_link_libraries(token PUBLIC model PRIVATE cgroups absl::strings)

add_library(kube STATIC cluster.cpp credential_plugin.cpp http.cpp kubeconfig.cpp kubelet_config.cpp
                        objects.cpp selector.cpp vpa.cpp vpa_object.cpp watch.cpp yaml.cpp)
target_link_libraries(kube PUBLIC eviction resize token nlohmann_json::nlohmann_json
                           PRIVATE cgroups PkgConfig::libcurl yaml-cpp absl::strings)
