#pragma once

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <string>
#include <vector>

namespace plimsoll {

// One page of Prometheus metrics.
class Exposition {
 public:
  // Samples of one name must be added one after another.
  template <class Number>
  void add(std::string_view name, const char* help, Number value,
           std::vector<prometheus::ClientMetric::Label> labels = {}) {
    using prometheus::MetricType;
    const std::string full_name = "plimsoll_" + std::string(name);
    if (families_.empty() || families_.back().name != full_name) {
      families_.push_back(
          {full_name, help, name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge});
    }
    prometheus::ClientMetric& sample = families_.back().metric.emplace_back();
    sample.label = std::move(labels);
    sample.counter.value = sample.gauge.value = static_cast<double>(value);
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace plimsoll
