#include "agent/aggregator/serve/stream.h"

#include <grpc/grpc_security_constants.h>
#include <spdlog/spdlog.h>

#include <list>

#include "agent/api/status.h"
#include "agent/model/text.h"

namespace plimsoll::aggregator {
namespace {

constexpr std::size_t kMostUnsent = 256;

class DaemonStream final : public Stream, public Fleet::Link {
 public:
  explicit DaemonStream(Aggregator& aggregator) : aggregator_(aggregator) {}

  void start(const std::shared_ptr<DaemonStream>& self, Pool& checkers, Proof proof) {
    self_ = self;
    if (!checkers.add([self, shown = std::move(proof)] { self->check(shown); }))
      close(absl::ResourceExhaustedError("too many daemons are connecting at once"));
  }

  void send(v1::Downstream message) override {
    std::unique_lock lock(mutex_);
    if (closed_) return;
    if (unsent_.size() >= kMostUnsent) {
      lock.unlock();
      return close(absl::ResourceExhaustedError("the daemon does not read"));
    }
    unsent_.push_back(std::move(message));
    if (unsent_.size() == 1) StartWrite(&unsent_.front());
  }

  void close(const Status& why) override {
    const std::scoped_lock lock(mutex_);
    if (!std::exchange(closed_, true)) Finish(api::to_grpc(why));
  }

  void OnWriteDone(bool ok) override {
    if (!ok) return close(absl::CancelledError());
    const std::scoped_lock lock(mutex_);
    unsent_.pop_front();
    if (!closed_ && !unsent_.empty()) StartWrite(&unsent_.front());
  }

  void OnReadDone(bool ok) override {
    if (!ok) return close(absl::CancelledError());
    const Status status =
        attached_ ? aggregator_.fleet.receive(node_, std::exchange(received_, {})) : greet();
    status.ok() ? read() : refuse(status);
  }

  void OnCancel() override { close(absl::CancelledError()); }

  void OnDone() override {
    const std::shared_ptr<DaemonStream> last = std::move(self_);
    if (attached_) aggregator_.fleet.detach(node_, *this);
  }

 private:
  bool is_closed() {
    const std::scoped_lock lock(mutex_);
    return closed_;
  }

  void check(const Proof& proof) {
    if (is_closed()) return;
    Result<std::string> node = aggregator_.gate.node_of(proof);
    if (!node.ok()) return refuse(node.status());
    node_ = *std::move(node);
    read();
  }

  Status greet() {
    if (received_.hello().node() != node_) {
      return absl::PermissionDeniedError(fmt::format("the credentials are those of node {}, not {}",
                                                     in_quotes(node_), in_quotes(received_.hello().node())));
    }
    attached_ = true;
    aggregator_.fleet.attach(node_, self_);
    return absl::OkStatus();
  }

  void read() {
    const std::scoped_lock lock(mutex_);
    if (!closed_) StartRead(&received_);
  }

  void refuse(const Status& why) {
    spdlog::warn("refused a daemon{}{}: {}", node_.empty() ? "" : " of node ", node_, message_of(why));
    close(why);
  }

  Aggregator& aggregator_;
  std::shared_ptr<DaemonStream> self_;
  // Only one read is under way at a time, and these are its alone.
  std::string node_;
  bool attached_ = false;
  v1::Upstream received_;

  // No operation may start after the finish.
  std::mutex mutex_;
  bool closed_ = false;
  std::list<v1::Downstream> unsent_;
};

}  // namespace

Proof proof_of(const grpc::ServerContextBase& call) {
  const auto text = [](const grpc::string_ref& value) { return std::string(value.data(), value.size()); };
  Proof proof;
  if (const auto header = call.client_metadata().find("authorization");
      header != call.client_metadata().end())
    proof.authorization = text(header->second);
  const auto names = call.auth_context()->FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME);
  if (names.size() == 1) proof.common_name = text(names.front());
  return proof;
}

Stream* open_stream(Aggregator& aggregator, Pool& checkers, Proof proof) {
  const auto stream = std::make_shared<DaemonStream>(aggregator);
  stream->start(stream, checkers, std::move(proof));
  return stream.get();
}

}  // namespace plimsoll::aggregator
