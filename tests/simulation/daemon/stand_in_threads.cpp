// In place of the clocks, agent/threads, the guard's thread and the warden.

#include <deque>
#include <list>
#include <set>

#include "agent/daemon/guard/guard_thread.h"
#include "tests/simulation/daemon/node.h"
#include "tests/simulation/daemon/threads.h"

namespace plimsoll::simulation {
namespace {

struct Turn {
  const Worker* worker;
  int bell;
  std::function<Duration()> step;
  Time due;
};

Time now{1h};
std::function<void(Duration)> on_step;
std::list<Turn> turns;
// Not open descriptors: no process may have this many.
int last_bell = 1 << 30;
std::set<int> rung;
// Until they have finished.
std::deque<std::pair<std::string, std::function<void()>>> jobs;
bool in_job = false;
bool in_worker = false;

class Raised {
 public:
  explicit Raised(bool& flag) : flag_(flag) { flag_ = true; }
  ~Raised() { flag_ = false; }

 private:
  bool& flag_;
};

}  // namespace

void maybe_crash() {
  if (node().stormy && node().random.one_in(node().crash_odds)) throw Crash();
}

void reset_time(std::function<void(Duration)> move_the_world) {
  now = Time(1h);
  rung.clear();
  on_step = std::move(move_the_world);
}

void take_step() {
  count_step();
  const Duration span = node().random.between(5ms, 200ms);
  now += span;
  on_step(span);
  for (Turn& turn : turns) {
    if (rung.erase(turn.bell) == 0 && now < turn.due) continue;
    const Raised working(in_worker);
    turn.due = now + turn.step();
  }
  if (in_job || jobs.empty()) return;
  const Raised working(in_job);
  jobs.front().second();
  jobs.pop_front();
}

void wait_for(Duration duration) {
  for (const Time end = now + duration; in_job && !in_worker && now < end;) take_step();
}

}  // namespace plimsoll::simulation

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved ones.
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  using namespace plimsoll;
  const Duration since = simulation::now.time_since_epoch() + (clock == CLOCK_REALTIME ? 56 * 365 * 24h : 0h);
  *time = {since / 1s, since % 1s / 1ns};
  return 0;
}

extern "C" int nanosleep(const timespec* length, timespec* /*left*/) {
  plimsoll::simulation::wait_for(std::chrono::seconds(length->tv_sec) +
                                 std::chrono::nanoseconds(length->tv_nsec));
  return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace plimsoll {

Bell::Bell() : event_(++simulation::last_bell) {}
void Bell::ring() const { simulation::rung.insert(descriptor()); }
void Bell::silence() const { simulation::rung.erase(descriptor()); }

void Worker::start(const char* /*name*/, std::function<Duration()> step, int /*also_on*/) {
  simulation::turns.push_back({this, bell_.descriptor(), std::move(step)});
}

void Worker::stop() {
  simulation::turns.remove_if([this](const simulation::Turn& turn) { return turn.worker == this; });
}

bool Jobs::start(const std::string& key, std::function<void()> task) {
  if (stopped_ || std::ranges::any_of(simulation::jobs, [&key](const auto& job) { return job.first == key; }))
    return false;
  simulation::jobs.emplace_back(key, std::move(task));
  return true;
}

void Jobs::stop() {
  stopped_ = true;
  simulation::jobs.clear();
}

namespace daemon {

Result<Warden> Warden::start() {
  static std::atomic<Time> heartbeat;
  heartbeat = Time{};
  return Warden(&heartbeat, {});
}

bool Warden::is_alive() const { return true; }

// One pass, as if everything had woken it.
void Guard::run(const std::stop_token& /*stop*/) {
  warden_.beat(Clock::now());
  pass(kByCommand | kByVictim | kByBrake, Clock::now());
}

void GuardThread::start(const Settings& settings, const Mode& mode, const Warden& warden,
                        ebpf::Probes* probes, std::function<void(const Report&)> handle) {
  handle_ = std::move(handle);
  postman_.start("guard", [this, guard = std::make_shared<Guard>(settings, mode, warden, probes, link_)] {
    guard->run({});
    deliver_reports();
    return 0s;
  });
}

}  // namespace daemon
}  // namespace plimsoll
