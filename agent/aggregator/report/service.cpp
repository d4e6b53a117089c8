#include "agent/aggregator/report/service.h"

#include <cmath>

#include "agent/api/report.grpc.pb.h"
#include "agent/api/status.h"
#include "agent/model/quantity.h"

namespace plimsoll::aggregator::report {
namespace {

constexpr int kRowsInAPart = 1000;

double to_hundredths(double value) { return std::round(value * 100) / 100; }

template <class AmountType>
void describe(const Assessment& row, Allowance<AmountType> Resources::* resource, double per_unit,
              v1::Report::Figures& out) {
  if (const auto amount = (row.current.*resource).request) out.set_request(amount->real() / per_unit);
  if (const auto amount = (row.current.*resource).limit) out.set_limit(amount->real() / per_unit);
  if (const auto amount = (row.estimate.*resource).request) out.set_estimate(amount->real() / per_unit);
  if (const auto& [request, limit] = row.recommended.*resource; request && limit) {
    out.set_recommended_request(request->real() / per_unit);
    out.set_recommended_limit(limit->real() / per_unit);
  }
}

template <class Message>
void describe(const Money& money, Message& out) {
  out.set_cost(to_hundredths(money.cost));
  out.set_waste(to_hundredths(money.waste));
  out.set_saving(to_hundredths(money.saving));
}

void describe(const Assessment& row, v1::Report::Container& out) {
  out.set_namespace_name(row.key.namespace_name);
  out.set_workload(row.key.workload);
  out.set_container(row.key.container);
  out.set_replicas(row.replicas);
  describe(row, &Resources::cpu, 1000, *out.mutable_cpu());
  describe(row, &Resources::memory, 1, *out.mutable_memory());
  if (row.cpu_cores) out.mutable_cpu()->set_used(std::round(*row.cpu_cores * 1e4) / 1e4);
  if (row.memory) out.mutable_memory()->set_used(row.memory->real());
  out.set_history_days(to_hundredths(row.days));
  out.set_confidence(std::string(row.confidence));
  describe(row.money, out);
  out.set_risk(row.risk);
  for (std::size_t flag = 0; flag < kFlags.size(); ++flag)
    if (row.flags[flag]) out.add_flags(std::string(kFlags[flag].name));
}

template <class AmountType>
void describe(std::array<AmountType, 4> amounts, double per_unit, v1::Report::Load& out) {
  const auto [allocatable, reserved, used, advised] = amounts;
  out.set_allocatable(allocatable.real() / per_unit);
  out.set_reserved(reserved.real() / per_unit);
  out.set_used(used.real() / per_unit);
  out.set_advised(advised.real() / per_unit);
}

void describe(const NodeSurvey& nodes, v1::Report& out) {
  out.set_freeable_nodes(nodes.freeable);
  out.set_freeable_nodes_now(nodes.freeable_now);
  for (const auto& [state, cpu_advised, memory_advised, freeable] : nodes.rows) {
    v1::Report::Node& node = *out.add_nodes();
    node.set_name(state.name);
    node.set_pods(state.pods);
    node.set_freeable(freeable);
    describe(std::array{state.cpu_capacity, state.cpu_requested, state.cpu_used, cpu_advised}, 1000,
             *node.mutable_cpu());
    describe(std::array{state.memory_capacity, state.memory_requested, state.memory_used, memory_advised}, 1,
             *node.mutable_memory());
  }
}

class Reports final : public v1::Reports::StreamedService {
 public:
  Reports(const Surveyor& surveyor, Admit admit) : surveyor_(surveyor), admit_(std::move(admit)) {}

  grpc::Status StreamedGetReport(grpc::ServerContext* call,
                                 grpc::ServerSplitStreamer<v1::ReportRequest, v1::Report>* out) override {
    if (const Status admitted = admit_(*call); !admitted.ok()) return api::to_grpc(admitted);
    // Only now, because gRPC takes in a whole message before it checks the size.
    v1::ReportRequest request;
    if (!out->Read(&request)) return api::to_grpc(invalid("the request cannot be read"));
    const std::shared_ptr<const Survey> survey = surveyor_.survey();
    const Selection selection = survey->select({.namespace_name = request.namespace_name(),
                                                .ignore_labels = request.all_namespaces(),
                                                .by_risk = request.by_risk(),
                                                .limit = request.limit() == 0 ? SIZE_MAX : request.limit()});
    v1::Report part;
    part.set_time(to_text(survey->time()));
    part.set_currency(surveyor_.terms().currency);
    part.set_matching(static_cast<int>(selection.matching));
    part.set_hidden_by_label(static_cast<int>(selection.hidden_by_label));
    describe(selection.money, part);
    describe(survey->nodes(), part);
    for (const Assessment* row : selection.rows) {
      if (part.containers_size() == kRowsInAPart) {
        if (!out->Write(part)) return grpc::Status::CANCELLED;
        part.Clear();
      }
      describe(*row, *part.add_containers());
    }
    out->Write(part);
    return grpc::Status::OK;
  }

 private:
  const Surveyor& surveyor_;
  const Admit admit_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_service(const Surveyor& surveyor, Admit admit) {
  return std::make_unique<Reports>(surveyor, std::move(admit));
}

}  // namespace plimsoll::aggregator::report
