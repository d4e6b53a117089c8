#include "agent/cli/drain/requests.h"

#include <algorithm>

#include "agent/kube/json.h"

namespace plimsoll::drain {
namespace {

using kube::at;
using nlohmann::json;

Requests requests_of(const json& holder) { return parse_requests(at(holder, {"resources", "requests"})); }

void add(Requests& to, const Requests& more) {
  for (const auto& [resource, amount] : more) to[resource] += amount;
}

void raise(Requests& to, const Requests& floor) {
  for (const auto& [resource, amount] : floor) to[resource] = std::max(to[resource], amount);
}

Requests overlaid(Requests under, Requests over) {
  over.merge(under);
  return over;
}

const json& entry_named(const json& list, const json& name) {
  static const json kNoEntry;
  for (const json& entry : list) {
    if (at(entry, {"name"}) == name) return entry;
  }
  return kNoEntry;
}

// `sized(container, is_init)` gives one container's.
template <class Sizer>
Requests total_requests(const json& spec, Sizer sized) {
  Requests total;
  Requests peak;
  for (const json& container : at(spec, {"initContainers"})) {
    Requests meanwhile = total;
    add(meanwhile, sized(container, true));
    raise(peak, meanwhile);
    if (at(container, {"restartPolicy"}) == "Always") total = meanwhile;
  }
  for (const json& container : at(spec, {"containers"})) add(total, sized(container, false));
  raise(total, peak);
  total = overlaid(std::move(total), requests_of(spec));
  add(total, parse_requests(at(spec, {"overhead"})));
  total["pods"] = 1;
  for (const json& volume : at(spec, {"volumes"})) {
    for (const char* kind : {"persistentVolumeClaim", "ephemeral", "csi"})
      if (volume.contains(kind)) ++total[kVolumeSlots];
  }
  std::erase_if(total, [](const auto& request) { return request.second == 0; });
  return total;
}

}  // namespace

Requests parse_requests(const json& list) {
  Requests requests;
  for (const auto& entry : list.items()) {
    requests[entry.key()] = entry.key() == "cpu"
                                ? kube::amount(entry.value(), parse_millicores).value_or(Millicores{}).count
                                : kube::amount(entry.value(), parse_bytes).value_or(Bytes{}).count;
  }
  return requests;
}

Requests requested_by(const json& spec) {
  return total_requests(spec, [](const json& container, bool) { return requests_of(container); });
}

Requests held_by(const json& pod, bool infeasible) {
  return total_requests(pod.at("spec"), [&](const json& container, bool is_init) {
    const json& status =
        entry_named(at(pod, {"status", is_init ? "initContainerStatuses" : "containerStatuses"}),
                    at(container, {"name"}));
    if (!status.contains("resources")) return requests_of(container);
    Requests held = infeasible ? Requests() : requests_of(container);
    raise(held, requests_of(status));
    raise(held, parse_requests(at(status, {"allocatedResources"})));
    return held;
  });
}

void allow_for_template(const json& spec, const json& written, Needs& needs) {
  const Requests as_written = total_requests(spec, [&written](const json& container, bool is_init) {
    const json& list = at(written, {is_init ? "initContainers" : "containers"});
    return overlaid(requests_of(container), requests_of(entry_named(list, at(container, {"name"}))));
  });
  raise(needs.most, as_written);
  for (auto& [resource, amount] : needs.least)
    amount = as_written.contains(resource) ? std::min(amount, as_written.at(resource)) : 0;
  std::erase_if(needs.least, [](const auto& request) { return request.second == 0; });
}

}  // namespace plimsoll::drain
