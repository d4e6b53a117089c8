#include "agent/recommend/estimator.h"

#include <array>
#include <cmath>

#include "agent/model/text.h"
#include "agent/recommend/model.h"

namespace plimsoll::recommend {
namespace {

constexpr std::uint8_t kFormatVersion = 1;
constexpr std::array<std::string_view, 3> kNames = {"default", "vpa", "p95"};

std::unique_ptr<Model> make_model(Method method) {
  if (method == Method::kVpa) return make_vpa_model();
  if (method == Method::kP95) return make_p95_model();
  return make_forecast_model();
}

template <class AmountType>
void raise_to(const Allowance<AmountType>& least, std::optional<Range<AmountType>>& range,
              std::optional<AmountType>& limit) {
  if (!range) return;
  // Kubernetes takes a lone limit for the request too.
  const AmountType request = least.request.value_or(least.limit.value_or(AmountType{}));
  range->target = std::max(range->target, request);
  range->lower = std::max(range->lower, request);
  range->upper = std::max(range->upper, range->target);
  limit = std::max({limit.value_or(range->target * 1.5), range->target, least.limit.value_or(request)});
}

Advice raised_to(const Resources& least, Advice advice) {
  raise_to(least.cpu, advice.cpu, advice.cpu_limit);
  raise_to(least.memory, advice.memory, advice.memory_limit);
  return advice;
}

}  // namespace

Result<Method> parse_method(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return invalid("expected default, vpa or p95, not {}", in_quotes(name));
  return static_cast<Method>(found - kNames.begin());
}

std::string_view name_of(Method method) { return kNames.at(static_cast<std::size_t>(method)); }

std::string_view Advice::confidence() const {
  if (days < 1) return "low";
  return days < kProbationDays ? "medium" : "high";
}

Floors default_floors(Method method) {
  if (method == Method::kVpa) return kVpaFloors;
  // A runtime needs a few MiB to start a container at all.
  return {1_mCPU, method == Method::kP95 ? Bytes{1} : 16_MiB};
}

Advice respecting(const Resources& owners, Advice advice, double probation_days) {
  if (advice.start_unseen) advice.memory_limit = std::max(advice.memory_limit, owners.memory.limit);
  return advice.days < probation_days ? raised_to(owners, advice) : advice;
}

void Estimator::Coverage::add(std::int64_t time) {
  // A long silence pushes what was learnt out of the models, so it ends the confidence too. A weekly job's
  // silences are its rhythm.
  const bool ran_daily = (days_seen & 0b111) == 0b111;
  if (days_seen == 0 || time - last > (ran_daily ? 3 : 8) * kDay) *this = {time, time, 0};
  if (time > last) {
    days_seen <<= time / kDay - last / kDay;
    last = time;
  }
  const std::int64_t age = last / kDay - time / kDay;
  if (age >= 64) return;
  days_seen |= std::uint64_t{1} << age;
  first = std::min(first, time);
}

double Estimator::Coverage::days() const {
  return std::min<double>(static_cast<double>(last - first) / kDay, std::popcount(days_seen));
}

Estimator::Estimator(Method method) : method_(method), model_(make_model(method)) {}
Estimator::Estimator(const Estimator& other)
    : method_(other.method_), coverage_(other.coverage_), model_(other.model_->copy()) {}
Estimator::Estimator(Estimator&& other) noexcept = default;
Estimator::~Estimator() = default;

Estimator& Estimator::operator=(Estimator other) noexcept {
  method_ = other.method_;
  coverage_ = other.coverage_;
  model_ = std::move(other.model_);
  return *this;
}

void Estimator::add(const Sample& sample) {
  Sample sound = sample;
  if (sound.cpu_cores && (!std::isfinite(*sound.cpu_cores) || *sound.cpu_cores < 0)) sound.cpu_cores.reset();
  if (sound.memory_peak && sound.memory_peak->count < 0) sound.memory_peak.reset();
  if (!(sound.throttled > 0)) sound.throttled = 0;
  if (!sound.cpu_cores && !sound.memory_peak) return;
  coverage_.add(unix_seconds(sound.time));
  model_->add(sound);
}

void Estimator::add(const Shortage& shortage) {
  coverage_.add(unix_seconds(shortage.time));
  model_->add(Shortage{shortage.time, amount_of<Bytes>(shortage.limit.real())});
}

Advice Estimator::advice(const Floors& floors, Pace pace) const {
  Advice advice = model_->advice(pace, coverage_.days());
  advice.days = coverage_.days();
  return raised_to({.cpu = {.request = floors.cpu}, .memory = {.request = floors.memory}}, advice);
}

std::string Estimator::serialized() const {
  std::string bytes;
  put(bytes, kFormatVersion);
  put(bytes, method_);
  put(bytes, coverage_);
  model_->save(bytes);
  return bytes;
}

Result<Estimator> Estimator::parse(std::string_view bytes) {
  std::uint8_t version = 0;
  std::uint8_t method = 0;
  if (!take(bytes, version) || !take(bytes, method)) return invalid("the estimator's state is cut short");
  if (version != kFormatVersion)
    return invalid("the estimator's state has format {}, and this version reads {}", version, kFormatVersion);
  if (method >= kNames.size()) return invalid("the estimator's state names unknown method {}", method);
  Estimator estimator(static_cast<Method>(method));
  Coverage& coverage = estimator.coverage_;
  if (!take(bytes, coverage) || coverage.first < 0 || coverage.last < coverage.first ||
      !estimator.model_->load(bytes))
    return invalid("the estimator's state is damaged");
  return estimator;
}

}  // namespace plimsoll::recommend
