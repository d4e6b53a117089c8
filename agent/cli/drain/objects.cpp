#include "agent/cli/drain/objects.h"

#include <absl/strings/str_replace.h>

#include <algorithm>

#include "agent/cli/drain/constraints.h"
#include "agent/cli/drain/requests.h"
#include "agent/kube/annotations.h"
#include "agent/kube/http.h"
#include "agent/kube/metadata.h"

namespace plimsoll::drain {
namespace {

using kube::at;
using kube::count_at;
using kube::text_at;
using nlohmann::json;

const json kNothing;

const json& condition_of(const json& object, const char* type) {
  for (const json& condition : at(object, {"status", "conditions"})) {
    if (text_at(condition, {"type"}) == type) return condition;
  }
  return kNothing;
}

void note_inline_volumes(const json& spec, Needs& needs) {
  for (const json& volume : at(spec, {"volumes"})) {
    const std::string name = text_at(volume, {"name"});
    if (volume.contains("emptyDir")) needs.empty_dirs.push_back(name);
    if (volume.contains("ephemeral")) {
      needs.ephemeral_claims.push_back(name);
      needs.unmodelled.push_back(fmt::format("volume {} must be provisioned anew", name));
    }
    for (const char* kind : {"awsElasticBlockStore", "azureDisk", "cinder", "gcePersistentDisk", "iscsi",
                             "portworxVolume", "rbd", "vsphereVolume"}) {
      if (volume.contains(kind))
        needs.unmodelled.push_back(fmt::format("volume {} is an inline {}", name, kind));
    }
  }
}

void note_job(const json& job, Needs& needs) {
  const json& spec = at(job, {"spec"});
  if (spec.contains("podFailurePolicy") || spec.contains("backoffLimitPerIndex")) {
    needs.unmodelled.emplace_back("its Job's failure policy decides whether it runs again");
  } else if (!spec.contains("completions") && count_at(job, {"status", "succeeded"}) > 0) {
    needs.unforeseeable.emplace_back("its Job has a pod that succeeded, and makes no more");
  } else {
    needs.retries =
        count_at(spec, {"backoffLimit"}).value_or(6) - count_at(job, {"status", "failed"}).value_or(0);
  }
}

// Its required terms and spreads. The API server rewrites a pod's selectors that have label keys.
json rules_between_pods(const json& spec) {
  json rules = json::array();
  for (const json* list :
       {&at(spec, {"affinity", "podAffinity", kRequired}),
        &at(spec, {"affinity", "podAntiAffinity", kRequired}), &at(spec, {"topologySpreadConstraints"})}) {
    for (json rule : *list) {
      if (rule.contains("matchLabelKeys") || rule.contains("mismatchLabelKeys")) rule.erase("labelSelector");
      rules.push_back(std::move(rule));
    }
  }
  return rules;
}

json ports_and_claims(const json& spec) {
  json all = json::array();
  for (const HostPort& port : parse_ports(spec)) all.push_back(port.number);
  for (const json& volume : at(spec, {"volumes"})) {
    if (volume.contains("persistentVolumeClaim") || volume.contains("ephemeral")) all.push_back(volume);
  }
  return all;
}

// Admission may add to a pod, so only what the template has and the pod lacks is a difference.
bool is_placed_alike(const json& written, const json& spec) {
  const auto is_within = [](const json& part, const json& whole) {
    return std::all_of(part.begin(), part.end(), [&whole](const json& one) {
      return std::find(whole.begin(), whole.end(), one) != whole.end();
    });
  };
  for (const auto& label : at(written, {"nodeSelector"}).items()) {
    if (at(spec, {"nodeSelector", label.key().c_str()}) != label.value()) return false;
  }
  const json& affinity = at(written, {"affinity", "nodeAffinity", kRequired});
  const json& node_name = at(written, {"nodeName"});
  return (affinity.is_null() || affinity == at(spec, {"affinity", "nodeAffinity", kRequired})) &&
         (node_name.is_null() || node_name == at(spec, {"nodeName"})) &&
         is_within(at(written, {"tolerations"}), at(spec, {"tolerations"})) &&
         is_within(rules_between_pods(written), rules_between_pods(spec)) &&
         is_within(ports_and_claims(written), ports_and_claims(spec));
}

}  // namespace

Node parse_node(const json& node) {
  Node parsed{.name = text_at(node, {"metadata", "name"}),
              .labels = kube::labels_of(node),
              .allocatable = parse_requests(at(node, {"status", "allocatable"}))};
  for (const json& taint : at(node, {"spec", "taints"})) {
    if (at(taint, {"effect"}) != "PreferNoSchedule")
      parsed.taints.push_back(
          {text_at(taint, {"key"}), text_at(taint, {"value"}), text_at(taint, {"effect"})});
  }
  if (at(node, {"spec", "unschedulable"}) == true) parsed.cordon();
  return parsed;
}

Budget parse_budget(const json& budget) {
  const auto count = [&budget](const char* name) { return count_at(budget, {"status", name}).value_or(0); };
  const json& verdict = condition_of(budget, "DisruptionAllowed");
  return {.namespace_name = text_at(budget, {"metadata", "namespace"}),
          .name = text_at(budget, {"metadata", "name"}),
          .selector = parse_selector(at(budget, {"spec", "selector"})),
          .always_allows_unready = at(budget, {"spec", "unhealthyPodEvictionPolicy"}) == "AlwaysAllow",
          .stale = count("observedGeneration") < count_at(budget, {"metadata", "generation"}),
          .fault = at(verdict, {"reason"}) == "SyncFailed" ? text_at(verdict, {"message"}) : "",
          .allowed = count("disruptionsAllowed"),
          .healthy = count("currentHealthy"),
          .desired = count("desiredHealthy")};
}

std::optional<int> parse_volume_limit(const json& csi_node) {
  std::optional<int> fewest;
  for (const json& driver : at(csi_node, {"spec", "drivers"})) {
    if (const auto count = count_at(driver, {"allocatable", "count"}))
      fewest = std::min(fewest.value_or(*count), *count);
  }
  return fewest;
}

std::string controller_path(const json& pod) {
  static const std::map<std::string, std::pair<const char*, const char*>> kBuiltIn = {
      {"apps/v1/DaemonSet", {"apis/apps/v1", "daemonsets"}},
      {"apps/v1/ReplicaSet", {"apis/apps/v1", "replicasets"}},
      {"apps/v1/StatefulSet", {"apis/apps/v1", "statefulsets"}},
      {"batch/v1/Job", {"apis/batch/v1", "jobs"}},
      {"v1/ReplicationController", {"api/v1", "replicationcontrollers"}}};
  const json& owner = kube::controller_of(pod);
  const auto kind = kBuiltIn.find(text_at(owner, {"apiVersion"}) + "/" + text_at(owner, {"kind"}));
  if (kind == kBuiltIn.end()) return "";
  return fmt::format("/{}/namespaces/{}/{}/{}", kind->second.first,
                     kube::escape(text_at(pod, {"metadata", "namespace"})), kind->second.second,
                     kube::escape(text_at(owner, {"name"})));
}

Pod parse_pod(const json& pod) {
  const json& metadata = pod.at("metadata");
  const std::string phase = text_at(pod, {"status", "phase"});
  Pod parsed{.namespace_name = text_at(metadata, {"namespace"}),
             .name = text_at(metadata, {"name"}),
             .uid = text_at(metadata, {"uid"}),
             .labels = std::make_shared<const Labels>(kube::labels_of(pod)),
             .requests = held_by(
                 pod, /*infeasible=*/at(condition_of(pod, "PodResizePending"), {"reason"}) == "Infeasible"),
             .anti_affinity = parse_pod_terms(pod, "podAntiAffinity"),
             .ports = parse_ports(pod.at("spec")),
             .priority = pod.at("spec").value("priority", 0),
             .deletion_due = parse_time(text_at(metadata, {"deletionTimestamp"})),
             .mirror = at(metadata, {"annotations"}).contains("kubernetes.io/config.mirror"),
             .started = phase != "Pending",
             .ready = text_at(condition_of(pod, "Ready"), {"status"}) == "True",
             .finished = phase == "Succeeded" || phase == "Failed",
             .unschedulable = text_at(condition_of(pod, "PodScheduled"), {"reason"}) == "Unschedulable" &&
                              at(pod, {"status", "nominatedNodeName"}).is_null()};
  // A claim may be bound at any moment.
  if (text_at(condition_of(pod, "PodScheduled"), {"message"}).contains("unbound immediate"))
    parsed.unschedulable = false;
  for (const Qos qos : {Qos::kBurstable, Qos::kGuaranteed}) {
    if (text_at(pod, {"status", "qosClass"}) == name_of(qos)) parsed.qos = qos;
  }
  if (const json& owner = kube::controller_of(pod); !owner.is_null()) {
    const std::string version = text_at(owner, {"apiVersion"});
    const std::string group = controller_path(pod).empty() ? "." + version.substr(0, version.find('/')) : "";
    parsed.controller = text_at(owner, {"kind"}) + group + "/" + text_at(owner, {"name"});
  }
  return parsed;
}

Needs parse_needs(const json& pod) {
  const json& spec = pod.at("spec");
  Needs needs{.least = requested_by(spec),
              .affinity = parse_pod_terms(pod, "podAffinity"),
              .preempts = at(spec, {"preemptionPolicy"}) != "Never"};
  needs.most = needs.least;
  for (const json& toleration : at(spec, {"tolerations"})) {
    const std::string test = text_at(toleration, {"operator"});
    Toleration& parsed = needs.tolerations.emplace_back(
        Toleration{.key = text_at(toleration, {"key"}), .effect = text_at(toleration, {"effect"})});
    if (test.empty() || test == "Equal") {
      parsed.value = text_at(toleration, {"value"});
    } else if (test != "Exists") {
      needs.unmodelled.push_back("a toleration has the operator " + test);
    }
  }
  if (const auto selector = parse_selector({{"matchLabels", at(spec, {"nodeSelector"})}});
      selector && !selector->empty())
    needs.node_rules.push_back({"its node selector", {{.labels = {*selector}}}});
  if (const json& required = at(spec, {"affinity", "nodeAffinity", kRequired}); !required.is_null())
    needs.node_rules.push_back(parse_node_rule("its node affinity", required));
  for (const json& constraint : at(spec, {"topologySpreadConstraints"})) {
    if (at(constraint, {"whenUnsatisfiable"}) == "DoNotSchedule")
      needs.spreads.push_back(parse_spread(constraint, pod));
  }
  note_inline_volumes(spec, needs);
  if (!at(spec, {"resourceClaims"}).empty()) needs.unmodelled.emplace_back("it claims devices");
  if (const std::string name = text_at(spec, {"schedulerName"}); !name.empty() && name != "default-scheduler")
    needs.unforeseeable.push_back("its scheduler is " + name);
  return needs;
}

void note_controller(const json& controller, const json& pod, Needs& needs) {
  const json& spec = pod.at("spec");
  const json& written = at(controller, {"spec", "template", "spec"});
  const json& kind = at(kube::controller_of(pod), {"kind"});
  allow_for_template(spec, written, needs);
  const json& revision = at(controller, {"status", "updateRevision"});
  if (!is_placed_alike(written, spec) ||
      (!revision.is_null() && revision != at(pod, {"metadata", "labels", "controller-revision-hash"}))) {
    needs.unforeseeable.emplace_back("its controller's template has changed since it was made");
  } else {
    needs.pinned_by_name = written.contains("nodeName");
  }
  if (!at(written, {"schedulingGates"}).empty())
    needs.unforeseeable.emplace_back("its template has scheduling gates");
  needs.ordered = kind == "StatefulSet" && at(controller, {"spec", "podManagementPolicy"}) != "Parallel";
  if (kind == "Job") note_job(controller, needs);
}

void note_vpas(std::span<const json> vpas, const json& controller, const json& pod, Needs& needs) {
  const auto names = [](const json& target, const json& owner) {
    return at(target, {"kind"}) == at(owner, {"kind"}) && at(target, {"name"}) == at(owner, {"name"});
  };
  const json& annotations = at(pod, {"metadata", "annotations"});
  bool unexplained = annotations.contains(kube::kSizedAnnotation) || annotations.contains("vpaUpdates");
  for (const json& vpa : vpas) {
    const json& target = at(vpa, {"spec", "targetRef"});
    if (target.is_null() || at(vpa, {"metadata", "namespace"}) != at(pod, {"metadata", "namespace"}) ||
        (!names(target, kube::controller_of(pod)) && !names(target, kube::controller_of(controller))))
      continue;
    unexplained = false;
    const json& policies = at(vpa, {"spec", "resourcePolicy", "containerPolicies"});
    const auto boosts = [](const json& holder) { return holder.contains("startupBoost"); };
    if (boosts(at(vpa, {"spec"})) || std::any_of(policies.begin(), policies.end(), boosts))
      needs.unmodelled.emplace_back("its VPA boosts a new pod's CPU");
    if (at(vpa, {"spec", "updatePolicy", "updateMode"}) == "Off") continue;
    json advised = json::array();
    for (const json& advice : at(vpa, {"status", "recommendation", "containerRecommendations"}))
      advised.push_back(
          {{"name", at(advice, {"containerName"})}, {"resources", {{"requests", at(advice, {"target"})}}}});
    allow_for_template(pod.at("spec"), {{"containers", advised}, {"initContainers", advised}}, needs);
  }
  if (!unexplained) return;
  needs.unmodelled.emplace_back("a VPA sized it, and its successor's size is not known");
  needs.least.erase("cpu");
  needs.least.erase("memory");
}

void note_volume(const json& volume, const std::string& claim, Needs& needs) {
  if (const json& required = at(volume, {"spec", "nodeAffinity", "required"}); !required.is_null()) {
    NodeRule rule =
        parse_node_rule(fmt::format("its volume {}, which is tied to a node or zone,", claim), required);
    if (std::ranges::all_of(rule.terms, [](const NodeRule::Term& term) { return term.names.empty(); })) {
      needs.volume_rules.push_back(std::move(rule));
    } else {
      needs.unmodelled.push_back(fmt::format("volume {} selects nodes by field", claim));
    }
  }
  // Older volumes have their zones in labels, which bind only the nodes that have such a label.
  const Labels labels = kube::labels_of(volume);
  const std::string old = "failure-domain.beta.kubernetes.io/";
  const std::string current = "topology.kubernetes.io/";
  for (const std::string& key : {old + "zone", old + "region", current + "zone", current + "region"}) {
    if (!labels.contains(key)) continue;
    const std::string values = absl::StrReplaceAll(labels.at(key), {{"__", ","}});
    NodeRule rule{fmt::format("its volume {}, which is tied to a zone,", claim)};
    for (const std::string& text :
         {fmt::format("{} in ({})", key, values),
          fmt::format("!{},{} in ({})", key, absl::StrReplaceAll(key, {{old, current}}), values),
          fmt::format("!{0}zone,!{0}region,!{1}zone,!{1}region", old, current)}) {
      if (const auto selector = kube::Selector::parse(text); selector.ok())
        rule.terms.push_back({.labels = {*selector}});
    }
    needs.volume_rules.push_back(std::move(rule));
  }
}

}  // namespace plimsoll::drain
