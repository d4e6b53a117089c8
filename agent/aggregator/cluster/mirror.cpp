#include "agent/aggregator/cluster/mirror.h"

#include <spdlog/spdlog.h>

#include <set>

#include "agent/aggregator/cluster/objects.h"
#include "agent/kube/json.h"
#include "agent/kube/watch.h"
#include "agent/model/text.h"

namespace plimsoll::aggregator::cluster {
namespace {

using kube::at;
using kube::text_at;
using nlohmann::json;

constexpr const char* kPods = "/api/v1/pods";

// A namespace and a key in it.
using Place = std::pair<std::string, std::string>;

// Replicas' names share a prefix, so a pod's siblings are its neighbours in the table.
void share_blueprint(const Table<PodState>& pods, const std::string& name, PodState& pod) {
  auto near = pods.lower_bound(name);
  if (near != pods.begin()) --near;
  for (int looked = 0; near != pods.end() && looked < 3; ++near, ++looked) {
    if (*near->second.blueprint != *pod.blueprint) continue;
    pod.blueprint = near->second.blueprint;
    if (near->first == name) return;
  }
}

Result<Scale> fetch_scale(kube::Http& api, const Place& target, const std::string& api_version,
                          const std::stop_token& stop) {
  const std::size_t slash = api_version.find('/');
  if (slash == std::string::npos) return invalid("targetRef needs an apiVersion with a group");
  const std::string group = fmt::format("/apis/{}/{}", kube::escape(api_version.substr(0, slash)),
                                        kube::escape(api_version.substr(slash + 1)));
  const std::string kind(kind_of(target.second));
  const auto plural_in = [&kind](const json& list) {
    for (const json& resource : at(list, {"resources"})) {
      std::string name = text_at(resource, {"name"});
      if (at(resource, {"kind"}) == kind && !name.contains('/')) return name;
    }
    return std::string();
  };
  ASSIGN_OR_RETURN(const std::string plural,
                   kube::decode(api.call({.path = group, .stop = stop}), plural_in));
  if (plural.empty()) return invalid("{} has no kind {}", in_quotes(api_version), in_quotes(kind));
  const std::string path =
      fmt::format("{}/namespaces/{}/{}/{}/scale", group, kube::escape(target.first), kube::escape(plural),
                  kube::escape(target.second.substr(kind.size() + 1)));
  const auto selector_in = [](const json& scale) { return text_at(scale, {"status", "selector"}); };
  ASSIGN_OR_RETURN(const std::string text, kube::decode(api.call({.path = path, .stop = stop}), selector_in));
  ASSIGN_OR_RETURN(kube::Selector selector, kube::Selector::parse(text));
  if (selector.empty()) return invalid("it has no selector");
  return Scale{std::move(selector)};
}

}  // namespace

// One table that a watch feeds.
struct Mirror::Sink {
  std::function<Place(const json& object, bool deleted)> take;
  // Drops what a listing did not have.
  std::function<void(const std::set<Place>& listed)> keep_only;
};

struct Mirror::Source {
  std::string path;
  std::vector<Sink> sinks;
  // It may be absent.
  bool custom = false;
  std::string field_selector;
};

template <class Value>
void Mirror::put(const std::string& space, Table<Value> Namespace::* table, const std::string& key,
                 std::optional<Value> value) {
  bool needs_scale = false;
  if constexpr (std::is_same_v<Value, kube::Vpa>) needs_scale = value && !is_built_in(value->target);
  {
    const std::scoped_lock lock(mutex_);
    const Table<Value>& known = state_.in(space).*table;
    if constexpr (std::is_same_v<Value, PodState>) {
      if (value) share_blueprint(known, key, *value);
    }
    const auto old = known.find(key);
    if (old == known.end() ? !value : value && *value == old->second) return;
    Namespace& changed = state_.namespaces[space];
    if (value) {
      (changed.*table).insert_or_assign(key, std::move(*value));
    } else {
      (changed.*table).erase(key);
      if (changed == Namespace{}) state_.namespaces.erase(space);
    }
  }
  if (needs_scale) scale_reader_.poke();
  changed_(space);
}

template <class Value>
Mirror::Sink Mirror::sink(Table<Value> Namespace::* table, std::string prefix,
                          std::optional<Value> (*parse)(const json&), bool whole_cluster) {
  const auto take = [=, this](const json& object, bool deleted) {
    const std::string space = text_at(object, {"metadata", "namespace"});
    const std::string name = text_at(object, {"metadata", "name"});
    Place place =
        whole_cluster ? Place{kWholeCluster, prefix + space + "/" + name} : Place{space, prefix + name};
    std::optional<Value> value;
    try {
      if (!deleted) value = parse(object);
    } catch (const json::exception& error) {
      // One odd object must not hide all the others of its kind.
      spdlog::warn("ignoring {}{} in namespace {}: {}", prefix, name, space, printable(error.what()));
    }
    const bool kept = value.has_value();
    put(place.first, table, place.second, std::move(value));
    return kept ? place : Place{};
  };
  const auto keep_only = [=, this](const std::set<Place>& listed) {
    std::vector<Place> gone;
    read([&](const State& state) {
      for (const auto& [name, space] : state.namespaces) {
        for (const auto& entry : space.*table) {
          if (entry.first.starts_with(prefix) && !listed.contains({name, entry.first}))
            gone.emplace_back(name, entry.first);
        }
      }
    });
    for (const auto& [name, key] : gone) put<Value>(name, table, key, std::nullopt);
  };
  return {take, keep_only};
}

void Mirror::follow(Source source) {
  watches_.emplace_back([this, source = std::move(source)] {
    std::set<Place> listed;
    bool ever_listed = false;
    const auto finish = [&] {
      for (const Sink& each : source.sinks) each.keep_only(listed);
      listed.clear();
      if (!std::exchange(ever_listed, true)) --unlisted_;
    };
    const kube::WatchHandler handler{.list_started = [&] { listed.clear(); },
                                     .listed =
                                         [&](const json& object) {
                                           for (const Sink& each : source.sinks)
                                             listed.insert(each.take(object, false));
                                         },
                                     .list_finished = finish,
                                     .changed =
                                         [&](const json& object, bool deleted) {
                                           for (const Sink& each : source.sinks) each.take(object, deleted);
                                         },
                                     .health =
                                         [&](const Status& status) {
                                           const bool absent = source.custom && absl::IsNotFound(status);
                                           if (absent) finish();
                                           note_health(source.path, absent ? absl::OkStatus() : status);
                                         }};
    kube::list_and_watch(api_, source.path, source.field_selector, handler, stopping_.get_token(),
                         {.always_paged = true, .with_managed_fields = source.custom});
  });
}

void Mirror::note_health(const std::string& path, const Status& status) {
  const Status before = health_.write([&](auto& all) { return std::exchange(all[path], status); });
  if (before.code() == status.code()) return;
  if (!status.ok()) spdlog::warn("cannot watch {}: {}", path, message_of(status));
  changed_(kWholeCluster);
}

Status Mirror::health() const {
  return health_.read([](const auto& all) {
    for (const auto& [path, status] : all) {
      if (!status.ok()) return within(path, status);
    }
    return all.empty() ? absl::UnavailableError("nothing is watched yet") : absl::OkStatus();
  });
}

Status Mirror::pods_health() const {
  return health_.read([](const auto& all) { return all.at(kPods); });
}

// A scale subresource cannot be watched.
Duration Mirror::read_scales(const std::stop_token& stop) {
  constexpr Duration kInterval = 1min;
  const bool again = Clock::now() - scales_read_ >= kInterval;
  if (again) scales_read_ = Clock::now();
  std::map<Place, std::string> versions;
  std::set<Place> known;
  read([&](const State& state) {
    for (const auto& [name, space] : state.namespaces) {
      for (const auto& [key, vpa] : space.vpas) {
        if (!is_built_in(vpa.target) && vpa.problem.empty())
          versions[{name, vpa.target}] = vpa.target_api_version;
      }
      for (const auto& entry : space.scales) known.emplace(name, entry.first);
    }
  });
  for (const Place& target : known) {
    if (!versions.contains(target)) put<Scale>(target.first, &Namespace::scales, target.second, std::nullopt);
  }
  for (const auto& [target, version] : versions) {
    if (stop.stop_requested() || (!again && known.contains(target))) continue;
    const Result<Scale> scale = fetch_scale(api_, target, version, stop);
    if (absl::IsUnavailable(scale.status())) continue;
    put<Scale>(target.first, &Namespace::scales, target.second,
               scale.ok() ? *scale : Scale{.problem = message_of(scale.status())});
  }
  return scales_read_ + kInterval - Clock::now();
}

void Mirror::start(std::function<void(const std::string&)> changed) {
  changed_ = std::move(changed);
  const auto controllers = [this](const char* path, const std::string& kind) {
    return Source{path, {sink(&Namespace::controllers, kind + "/", parse_controller)}};
  };
  const auto parse_vpa = +[](const json& object) { return std::optional(kube::parse_vpa(object)); };
  const std::vector<Source> sources = {
      {kPods,
       {sink(&Namespace::pods, "", parse_pod_state), sink(&Namespace::rivals, "Pod/", parse_rival_pod, true)},
       false,
       "status.phase!=Succeeded,status.phase!=Failed"},
      {"/api/v1/nodes", {sink(&Namespace::nodes, "", parse_node_state)}},
      {"/api/v1/namespaces", {sink(&Namespace::goldilocks, "", parse_goldilocks)}},
      {"/api/v1/limitranges", {sink(&Namespace::limit_ranges, "", parse_limit_range)}},
      controllers("/api/v1/replicationcontrollers", "ReplicationController"),
      controllers("/apis/apps/v1/deployments", "Deployment"),
      controllers("/apis/apps/v1/replicasets", "ReplicaSet"),
      controllers("/apis/apps/v1/statefulsets", "StatefulSet"),
      controllers("/apis/apps/v1/daemonsets", "DaemonSet"),
      controllers("/apis/batch/v1/jobs", "Job"),
      controllers("/apis/batch/v1/cronjobs", "CronJob"),
      {"/apis/autoscaling/v2/horizontalpodautoscalers",
       {sink(&Namespace::scalers, "HorizontalPodAutoscaler/", parse_hpa)}},
      {"/apis/keda.sh/v1alpha1/scaledobjects",
       {sink(&Namespace::scalers, "ScaledObject/", parse_scaled_object)},
       true},
      {"/apis/autoscaling.k8s.io/v1/verticalpodautoscalers", {sink(&Namespace::vpas, "", parse_vpa)}, true},
      {"/apis/coordination.k8s.io/v1/leases",
       {sink(&Namespace::rivals, "Lease/", parse_rival_lease, true)},
       false,
       "metadata.namespace!=kube-node-lease"}};
  health_.write([&sources](auto& all) {
    for (const Source& source : sources) all[source.path] = absl::UnknownError("it is not listed yet");
  });
  unlisted_ = std::ssize(sources);
  for (const Source& source : sources) follow(source);
  scale_reader_.start("scales", [this] { return read_scales(stopping_.get_token()); });
}

void Mirror::stop() {
  stopping_.request_stop();
  watches_.clear();
  scale_reader_.stop();
}

}  // namespace plimsoll::aggregator::cluster
