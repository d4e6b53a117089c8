#include "agent/aggregator/dashboard/chart.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "agent/aggregator/dashboard/layout.h"

namespace plimsoll::aggregator::dashboard {
namespace {

// The plot's edges, in a picture of 640 by 250.
constexpr double kLeft = 52;
constexpr double kRight = 628;
constexpr double kTop = 12;
constexpr double kBottom = 226;
constexpr std::int64_t kMostColumns = 288;

using Value = std::optional<double>;

struct Line {
  // Its class in the style sheet.
  const char* name;
  const char* label;
  std::function<Value(const Point&)> value;
  bool filled = false;
};

template <class AmountType>
Value real(std::optional<AmountType> amount) {
  return amount ? Value(amount->real()) : std::nullopt;
}

// The least of 1, 2, 5, 10, 20 and so on that is not below `least`.
double decimal_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(std::max(least, 1.0))));
  for (const double factor : {1, 2, 5})
    if (power * factor >= least) return power * factor;
  return power * 10;
}

double binary_step(double least) { return std::exp2(std::ceil(std::log2(std::max(least, 1024.0)))); }

class Plot {
 public:
  Plot(std::span<const Point> points, Duration step)
      : points_(points), start_(points.front().time), column_(step) {
    const std::int64_t steps = (points.back().time - start_) / step + 1;
    column_ *= (steps + kMostColumns - 1) / kMostColumns;
    columns_ = (points.back().time - start_) / column_ + 1;
  }

  // The highest in each column, so that no peak is lost.
  std::vector<Value> values(const Line& line) const {
    std::vector<Value> values(columns_);
    for (const Point& point : points_) {
      Value& value = values[(point.time - start_) / column_];
      value = std::max(value, line.value(point));
    }
    return values;
  }

  // Leaves room for `highest`, and gives the grid.
  Html scale(double highest, double (*round_step)(double), const std::function<std::string(double)>& label) {
    const double step = round_step(highest / 5);
    const int steps = static_cast<int>(highest * 1.02 / step) + 1;
    top_ = step * steps;
    Html grid;
    for (int mark = 0; mark <= steps; ++mark) {
      grid += Html::format(
          R"(<path class="grid" d="M{0} {2:.1f}H{1}"/><text class="y" x="{3}" y="{2:.1f}">{4}</text>)", kLeft,
          kRight, y(mark * step), kLeft - 7, mark == 0 ? "0" : label(mark * step));
    }
    return grid;
  }

  Html times() const {
    Duration gap = 90 * 24h;
    for (const Duration shorter :
         std::initializer_list<Duration>{720h, 168h, 48h, 24h, 12h, 6h, 3h, 1h, 15min, 5min, 1min})
      if (column_ * columns_ / shorter < 8) gap = shorter;
    Html marks;
    const WallTime first = start_ + gap - 1ns - (start_ + gap - 1ns).time_since_epoch() % gap;
    for (WallTime time = first; time < start_ + column_ * columns_; time += gap) {
      const std::tm utc = fmt::gmtime(WallClock::to_time_t(time));
      marks += Html::format(
          R"(<text class="x" x="{:.1f}" y="{}">{}</text>)", x(time), kBottom + 18,
          time.time_since_epoch() % 24h == 0s ? fmt::format("{:%b %d}", utc) : fmt::format("{:%H:%M}", utc));
    }
    return marks;
  }

  // In steps, and broken where there is no value.
  Html path(const Line& line, const std::vector<Value>& values) const {
    std::string path;
    bool drawing = false;
    for (std::int64_t column = 0; column <= columns_; ++column) {
      const bool present = column < columns_ && values[column] && *values[column] <= top_;
      const WallTime time = start_ + column_ * column;
      if (present && !drawing)
        path += fmt::format("M{:.1f} {:.1f}", x(time), line.filled ? kBottom : y(*values[column]));
      if (present) path += fmt::format("V{:.1f}H{:.1f}", y(*values[column]), x(time + column_));
      if (!present && drawing && line.filled) path += fmt::format("V{}Z", kBottom);
      drawing = present;
    }
    return Html::format(R"(<path class="{}" d="{}"/>)", line.name, path);
  }

  Html shortages() const {
    const auto counts =
        values({.value = [](const Point& point) { return static_cast<double>(point.shortages); }});
    Html marks;
    for (std::int64_t column = 0; column < columns_; ++column) {
      if (counts[column] > 0)
        marks += Html::format(R"(<path class="shortage" d="M{:.1f} {}l5 -9h-10z"/>)",
                              x(start_ + column_ * column + column_ / 2), kTop);
    }
    return marks;
  }

 private:
  double x(WallTime time) const {
    return kLeft + (kRight - kLeft) * seconds_in(time - start_) / seconds_in(column_ * columns_);
  }
  double y(double value) const { return kBottom - (kBottom - kTop) * value / top_; }

  std::span<const Point> points_;
  WallTime start_;
  Duration column_;
  std::int64_t columns_ = 1;
  double top_ = 1;
};

Html legend_entry(const char* name, std::string_view label) {
  return Html::format(R"(<li><i class="{}"></i>{}</li>)", name, label);
}

template <class AmountType>
Html chart(std::span<const Point> points, Duration step, std::vector<Line> lines,
           Allowance<AmountType> Resources::* resource, std::optional<AmountType> Point::* target,
           std::optional<AmountType> recommended) {
  constexpr bool kIsMemory = std::is_same_v<AmountType, Bytes>;
  if (points.empty()) return Html::format(R"(<p class="empty">There are no samples from this time.</p>)");
  lines.push_back({"target", "In-place target", [=](const Point& point) { return real(point.*target); }});
  lines.push_back(
      {"request", "Request", [=](const Point& point) { return real((point.resources.*resource).request); }});
  lines.push_back({"recommended", "Recommended", [=](const Point&) { return real(recommended); }});
  lines.push_back(
      {"limit", "Limit", [=](const Point& point) { return real((point.resources.*resource).limit); }});

  Plot plot(points, step);
  std::vector<std::vector<Value>> values;
  double highest = 0;
  for (const Line& line : lines) {
    const double peak = std::ranges::max(values.emplace_back(plot.values(line))).value_or(0);
    // A distant limit would flatten all the rest.
    if (&line != &lines.back() || peak <= highest * 3) highest = std::max(highest, peak);
  }
  const auto label = [](double value) { return text_of(AmountType{1} * value); };
  Html picture = plot.scale(highest, kIsMemory ? binary_step : decimal_step, label);
  picture += plot.times();
  Html legend;
  for (std::size_t index = 0; index < lines.size(); ++index) {
    const Value peak = std::ranges::max(values[index]);
    if (!peak) continue;
    picture += plot.path(lines[index], values[index]);
    legend += legend_entry(lines[index].name,
                           *peak <= highest
                               ? lines[index].label
                               : fmt::format("{} ({}, off the chart)", lines[index].label, label(*peak)));
  }
  if (const Html marks = kIsMemory ? plot.shortages() : Html(); !marks.empty()) {
    picture += marks;
    legend += legend_entry("shortage", "Kill or rescue");
  }
  return Html::format(
      R"(<svg class="chart" viewBox="0 0 640 250" role="img" aria-label="{} over time">{}</svg>)"
      R"(<ul class="legend">{}</ul>)",
      kIsMemory ? "Memory" : "CPU", picture, legend);
}

}  // namespace

Html cpu_chart(std::span<const Point> points, Duration step, std::optional<Millicores> recommended) {
  const auto in_millicores = [](Value Point::* cores) {
    return
        [cores](const Point& point) { return point.*cores ? Value(*(point.*cores) * 1000) : std::nullopt; };
  };
  return chart(points, step,
               {{"peak", "Peak", in_millicores(&Point::cpu_peak_cores), true},
                {"mean", "Mean", in_millicores(&Point::cpu_mean_cores), true}},
               &Resources::cpu, &Point::cpu_target, recommended);
}

Html memory_chart(std::span<const Point> points, Duration step, std::optional<Bytes> recommended) {
  return chart(points, step,
               {{"peak", "Peak", [](const Point& point) { return real(point.memory_peak); }, true}},
               &Resources::memory, &Point::memory_target, recommended);
}

}  // namespace plimsoll::aggregator::dashboard
