#pragma once

#include "agent/daemon/resize/pipeline.h"

namespace plimsoll::v1 {
class TargetOutcomes;
class Targets;
}  // namespace plimsoll::v1

namespace plimsoll::daemon {

// Keeps the aggregator's last targets on disk, and carries out each once. Whether to ask again after a
// refusal is for the aggregator to say.
class TargetKeeper {
 public:
  TargetKeeper(const ResizeParts& parts, const Store& store, Pipeline& pipeline, Jobs& jobs)
      : parts_(parts), store_(store), pipeline_(pipeline), jobs_(jobs), kept_(store.load<KeptTargets>()) {}

  void start(std::function<void()> on_outcome);
  void stop() { worker_.stop(); }
  void poke() const { worker_.poke(); }

  // Neither waits.
  void replace(const v1::Targets& targets);
  v1::TargetOutcomes outcomes() const;

 private:
  Duration step();
  void carry_out(const std::string& uid, const KeptTarget& target);

  const ResizeParts& parts_;
  const Store& store_;
  Pipeline& pipeline_;
  Jobs& jobs_;
  std::function<void()> on_outcome_;
  Shared<KeptTargets> kept_;
  KeptTargets saved_ = kept_.get();
  // Pods' UIDs.
  Shared<std::set<std::string>> running_;
  Worker worker_;
};

}  // namespace plimsoll::daemon
