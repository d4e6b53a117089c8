#include "cri/client.h"

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include <thread>

#include "cri/runtime.grpc.pb.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::cri {
namespace {

namespace v1 = runtime::v1;

class FakeRuntime final : public v1::RuntimeService::Service {
 public:
  explicit FakeRuntime(const std::string& endpoint)
      : server_(grpc::ServerBuilder()
                    .AddListeningPort(endpoint, grpc::InsecureServerCredentials())
                    .RegisterService(this)
                    .BuildAndStart()) {}

  grpc::Status ContainerStatus(grpc::ServerContext*, const v1::ContainerStatusRequest* request,
                               v1::ContainerStatusResponse* reply) override {
    (*reply->mutable_info())["info"] = request->container_id();
    return grpc::Status::OK;
  }

  grpc::Status StopPodSandbox(grpc::ServerContext* call, const v1::StopPodSandboxRequest*,
                              v1::StopPodSandboxResponse*) override {
    while (!call->IsCancelled()) std::this_thread::sleep_for(5ms);
    return grpc::Status::OK;
  }

 private:
  std::unique_ptr<grpc::Server> server_;
};

class Cri : public ::testing::Test {
 protected:
  const Scratch scratch_;
  const std::string endpoint_ = "unix://" + (scratch_.root() / "cri.sock").string();
};

TEST_F(Cri, ThePidIsZeroUnlessTheRuntimeGivesOne) {
  const FakeRuntime runtime(endpoint_);
  const Client client(endpoint_);
  EXPECT_EQ(client.container_details(R"({"pid":42})")->pid, 42);
  for (const char* info : {"", "{", "[]", R"({"pid":"42"})"})
    EXPECT_EQ(client.container_details(info)->pid, 0) << info;
}

TEST_F(Cri, AHungCallEndsAtItsDeadline) {
  const FakeRuntime runtime(endpoint_);
  EXPECT_TRUE(absl::IsDeadlineExceeded(Client(endpoint_, 100ms).stop_sandbox("any")));
}

TEST_F(Cri, ConnectsOnceTheRuntimeIsThere) {
  const Client client(endpoint_);
  EXPECT_THAT(error_of(client.container_details("")), HasSubstr(endpoint_));
  const FakeRuntime runtime(endpoint_);
  for (int tries = 0; tries < 600 && !client.container_details("").ok(); ++tries)
    std::this_thread::sleep_for(50ms);
  EXPECT_TRUE(client.container_details("").ok());
}

}  // namespace
}  // namespace plimsoll::cri
