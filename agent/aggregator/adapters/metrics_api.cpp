#include "agent/aggregator/adapters/metrics_api.h"

#include <absl/strings/str_split.h>

#include "agent/kube/json.h"
#include "agent/model/text.h"

namespace plimsoll::aggregator::adapters {
namespace {

using nlohmann::json;

constexpr const char* kAggregated = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

std::string group_version() { return fmt::format("{}/{}", kGroup, kVersion); }

const char* kind_of(std::string_view resource) { return resource == "nodes" ? "NodeMetrics" : "PodMetrics"; }

json resources(bool aggregated) {
  json all = json::array();
  for (const std::string resource : {"nodes", "pods"}) {
    const bool namespaced = resource == "pods";
    json& one = all.emplace_back(
        aggregated
            ? json{{"resource", resource},
                   {"singularResource", ""},
                   {"scope", namespaced ? "Namespaced" : "Cluster"},
                   {"responseKind", {{"group", kGroup}, {"version", kVersion}, {"kind", kind_of(resource)}}}}
            : json{{"name", resource},
                   {"singularName", ""},
                   {"namespaced", namespaced},
                   {"kind", kind_of(resource)}});
    one["verbs"] = json::array({"get", "list"});
  }
  return all;
}

Result<Question::Field> parse_field(const std::string& term) {
  const std::size_t sign = term.find_first_of("!=");
  const std::string key = term.substr(0, sign);
  if (key != "metadata.name" && key != "metadata.namespace")
    return invalid("expected metadata.name or metadata.namespace in the field selector, not {}",
                   in_quotes(key));
  for (const std::string_view test : {"!=", "==", "="}) {
    if (sign != std::string::npos && term.compare(sign, test.size(), test) == 0)
      return Question::Field{key == "metadata.name", test != "!=", term.substr(sign + test.size())};
  }
  return invalid("expected = or != in the field selector {}", in_quotes(term));
}

// Visits the one entry called `name` or, if that is empty, them all.
template <class Value, class Visitor>
void visit_named(const cluster::Table<Value>& table, const std::string& name, Visitor visit) {
  auto [entry, end] = name.empty() ? std::pair(table.begin(), table.end()) : table.equal_range(name);
  for (; entry != end; ++entry) visit(entry->first, entry->second);
}

json usage_of(const v1::LiveCgroup& cgroup) {
  // Whatever a daemon says, a client must be able to add these up.
  const auto bounded = [](std::int64_t count) {
    return std::clamp<std::int64_t>(count, 0, static_cast<std::int64_t>(Bytes::kLargest));
  };
  json usage;
  usage["cpu"] = fmt::format("{}n", bounded(cgroup.cpu_nanocores()));
  usage["memory"] = to_quantity(Bytes{bounded(cgroup.working_set_bytes())});
  return usage;
}

json object_of(const Subject& subject) {
  json object;
  object["metadata"]["name"] = subject.name;
  object["metadata"]["labels"] = *subject.labels;
  object["timestamp"] = to_text(subject.live->timestamp);
  object["window"] = fmt::format("{}s", subject.live->usage.window_milliseconds() / 1000.0);
  if (subject.pod == nullptr) {
    object["usage"] = usage_of(subject.live->usage.node());
    return object;
  }
  object["metadata"]["namespace"] = subject.namespace_name;
  for (const v1::LiveCgroup& container : subject.pod->containers()) {
    json& one = object["containers"].emplace_back();
    one["name"] = container.name();
    one["usage"] = usage_of(container);
  }
  return object;
}

}  // namespace

std::optional<Reply> discover(const std::string& path, const std::string& accept) {
  const json version = {{"groupVersion", group_version()}, {"version", kVersion}};
  const json group = {{"kind", "APIGroup"},
                      {"apiVersion", "v1"},
                      {"name", kGroup},
                      {"versions", json::array({version})},
                      {"preferredVersion", version}};
  if (path == "/apis" && accept.contains(kAggregated)) {
    const json current = {{"version", kVersion}, {"freshness", "Current"}, {"resources", resources(true)}};
    const json item = {{"metadata", {{"name", kGroup}}}, {"versions", json::array({current})}};
    return Reply{kube::encode({{"kind", "APIGroupDiscoveryList"},
                               {"apiVersion", "apidiscovery.k8s.io/v2"},
                               {"items", json::array({item})}}),
                 kAggregated};
  }
  if (path == "/apis")
    return Reply{
        kube::encode({{"kind", "APIGroupList"}, {"apiVersion", "v1"}, {"groups", json::array({group})}})};
  if (path == fmt::format("/apis/{}", kGroup)) return Reply{kube::encode(group)};
  if (path != "/apis/" + group_version()) return std::nullopt;
  return Reply{kube::encode({{"kind", "APIResourceList"},
                             {"apiVersion", "v1"},
                             {"groupVersion", group_version()},
                             {"resources", resources(false)}})};
}

Reply refusal(const Status& why) {
  const auto [code, reason] = [&why]() -> std::pair<int, const char*> {
    if (absl::IsInvalidArgument(why)) return {400, "BadRequest"};
    if (absl::IsUnauthenticated(why)) return {401, "Unauthorized"};
    if (absl::IsPermissionDenied(why)) return {403, "Forbidden"};
    if (absl::IsNotFound(why)) return {404, "NotFound"};
    if (absl::IsUnimplemented(why)) return {405, "MethodNotAllowed"};
    return {503, "ServiceUnavailable"};
  }();
  return {.body = kube::encode({{"kind", "Status"},
                                {"apiVersion", "v1"},
                                {"status", "Failure"},
                                {"message", message_of(why)},
                                {"reason", reason},
                                {"code", code}}),
          .code = code};
}

json Question::act() const {
  // As the API server has it, a list of one name needs only the right to that name.
  const auto one =
      std::ranges::find_if(fields, [](const Field& field) { return field.is_name && field.must_equal; });
  return {{"group", kGroup},
          {"version", kVersion},
          {"resource", resource},
          {"namespace", namespace_name},
          {"verb", name.empty() ? "list" : "get"},
          {"name", name.empty() && one != fields.end() ? one->value : name}};
}

Result<Question> parse_question(const std::string& path, const std::string& label_selector,
                                const std::string& field_selector) {
  const std::string prefix = "/apis/" + group_version() + "/";
  std::vector<std::string> parts;
  if (path.starts_with(prefix)) parts = absl::StrSplit(path.substr(prefix.size()), '/', absl::SkipEmpty());
  Question question;
  if (parts.size() > 2 && parts[0] == "namespaces" && parts[2] == "pods") {
    question.namespace_name = parts[1];
    parts.erase(parts.begin(), parts.begin() + 2);
  }
  const std::size_t most =
      !parts.empty() && (parts[0] == "nodes" || !question.namespace_name.empty()) ? 2 : 1;
  if (parts.empty() || parts.size() > most || (parts[0] != "nodes" && parts[0] != "pods"))
    return absl::NotFoundError("the server could not find the requested resource");
  question.resource = parts[0];
  if (parts.size() == 2) {
    question.name = parts[1];
    return question;
  }
  ASSIGN_OR_RETURN(question.labels, kube::Selector::parse(label_selector));
  const std::vector<std::string> terms = absl::StrSplit(field_selector, ',', absl::SkipEmpty());
  for (const std::string& term : terms) {
    ASSIGN_OR_RETURN(question.fields.emplace_back(), parse_field(term));
  }
  return question;
}

std::vector<Subject> select(const Question& question, const cluster::State& state, const LiveOf& live_of) {
  const auto is_asked = [&](const std::string& space, const std::string& name, const kube::Labels& labels) {
    return question.labels.matches(labels) && std::ranges::all_of(question.fields, [&](const auto& field) {
             return ((field.is_name ? name : space) == field.value) == field.must_equal;
           });
  };
  std::vector<Subject> subjects;
  if (question.resource == "nodes") {
    visit_named(state.in(cluster::kWholeCluster).nodes, question.name,
                [&](const auto& name, const auto& node) {
                  const auto live = is_asked("", name, node.labels) ? live_of(name) : nullptr;
                  if (live && live->usage.has_node())
                    subjects.push_back({"", name, std::make_shared<kube::Labels>(node.labels), live});
                });
    return subjects;
  }
  visit_named(state.namespaces, question.namespace_name, [&](const auto& space_name, const auto& space) {
    visit_named(space.pods, question.name, [&](const auto& name, const cluster::PodState& pod) {
      const kube::Labels& labels = pod.blueprint->labels;
      const auto live = is_asked(space_name, name, labels) ? live_of(pod.node) : nullptr;
      const v1::LivePod* usage = live ? live->find(space_name, name) : nullptr;
      if (usage != nullptr && !usage->containers().empty())
        subjects.push_back({space_name, name, {pod.blueprint, &labels}, live, usage});
    });
  });
  return subjects;
}

Result<Reply> answer(const Question& question, const std::vector<Subject>& subjects) {
  const char* kind = kind_of(question.resource);
  if (!question.name.empty()) {
    if (subjects.empty())
      return absl::NotFoundError(fmt::format("there is no fresh {} for {}", kind, in_quotes(question.name)));
    json object = object_of(subjects.front());
    object.update({{"kind", kind}, {"apiVersion", group_version()}});
    return Reply{kube::encode(object)};
  }
  // Item by item, so that a long list never sits in memory as a tree.
  Reply list{
      fmt::format(R"({{"kind":"{}List","apiVersion":"{}","metadata":{{}},"items":[)", kind, group_version())};
  for (const Subject& subject : subjects) {
    if (&subject != subjects.data()) list.body += ',';
    list.body += kube::encode(object_of(subject));
  }
  list.body += "]}";
  return list;
}

}  // namespace plimsoll::aggregator::adapters
