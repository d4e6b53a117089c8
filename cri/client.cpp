#include "cri/client.h"

#include <fmt/format.h>
#include <grpcpp/create_channel.h>

#include <nlohmann/json.hpp>

#include "cri/runtime.grpc.pb.h"

namespace plimsoll::cri {
namespace {

namespace v1 = runtime::v1;
using RuntimeStub = v1::RuntimeService::Stub;
using ImageStub = v1::ImageService::Stub;

std::shared_ptr<grpc::Channel> open_channel(const std::string& endpoint) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(16 << 20);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(endpoint, grpc::InsecureChannelCredentials(), arguments);
}

// Verbose replies carry a JSON document whose layout is the runtime's own choice.
nlohmann::json verbose_field(const google::protobuf::Map<std::string, std::string>& info, const char* pointer,
                             const char* key = "info") {
  const auto found = info.find(key);
  if (found == info.end()) return nullptr;
  const auto document = nlohmann::json::parse(found->second, nullptr, /*allow_exceptions=*/false);
  const nlohmann::json::json_pointer field(pointer);
  return document.contains(field) ? document[field] : nullptr;
}

}  // namespace

struct Client::Connection {
  std::string endpoint;
  std::chrono::milliseconds deadline;
  std::shared_ptr<grpc::Channel> channel = open_channel(endpoint);
  RuntimeStub runtime{channel};
  ImageStub images{channel};

  template <class Stub, class Request, class Reply>
  absl::StatusOr<Reply> call(Stub& stub,
                             grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Reply*),
                             const Request& request) {
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + deadline);
    Reply reply;
    const grpc::Status status = (stub.*method)(&context, request, &reply);
    if (status.ok()) return reply;
    return absl::Status(static_cast<absl::StatusCode>(status.error_code()),
                        fmt::format("the runtime at {}: {}", endpoint, status.error_message()));
  }
};

Client::Client(const std::string& endpoint, std::chrono::milliseconds deadline)
    : connection_(new Connection{endpoint, deadline}) {}

Client::~Client() = default;

absl::StatusOr<std::string> Client::version() const {
  const auto reply = connection_->call(connection_->runtime, &RuntimeStub::Version, {});
  if (!reply.ok()) return reply.status();
  return fmt::format("{} {}", reply->runtime_name(), reply->runtime_version());
}

absl::StatusOr<std::vector<Sandbox>> Client::list_sandboxes() const {
  const auto reply = connection_->call(connection_->runtime, &RuntimeStub::ListPodSandbox, {});
  if (!reply.ok()) return reply.status();
  std::vector<Sandbox> sandboxes;
  for (const v1::PodSandbox& item : reply->items()) {
    sandboxes.push_back({.id = item.id(),
                         .pod_uid = item.metadata().uid(),
                         .pod_namespace = item.metadata().namespace_(),
                         .pod_name = item.metadata().name(),
                         .ready = item.state() == v1::SANDBOX_READY,
                         .annotations = {item.annotations().begin(), item.annotations().end()}});
  }
  return sandboxes;
}

absl::StatusOr<std::vector<Container>> Client::list_containers() const {
  const auto reply = connection_->call(connection_->runtime, &RuntimeStub::ListContainers, {});
  if (!reply.ok()) return reply.status();
  std::vector<Container> containers;
  for (const v1::Container& item : reply->containers()) {
    containers.push_back({.id = item.id(),
                          .sandbox_id = item.pod_sandbox_id(),
                          .name = item.metadata().name(),
                          .image = item.image_id().empty() ? item.image_ref() : item.image_id(),
                          .running = item.state() == v1::CONTAINER_RUNNING,
                          .exited = item.state() == v1::CONTAINER_EXITED,
                          .created_at_nanoseconds = item.created_at()});
  }
  return containers;
}

absl::StatusOr<ContainerDetails> Client::container_details(const std::string& id) const {
  v1::ContainerStatusRequest request;
  request.set_container_id(id);
  request.set_verbose(true);
  const auto reply = connection_->call(connection_->runtime, &RuntimeStub::ContainerStatus, request);
  if (!reply.ok()) return reply.status();
  const v1::LinuxContainerResources& stored = reply->status().resources().linux();
  const nlohmann::json pid = verbose_field(reply->info(), "/pid");
  ContainerDetails details{.pid = pid.is_number_integer() ? pid.get<int>() : 0,
                           .resources = {.cpu_period_microseconds = stored.cpu_period(),
                                         .cpu_quota_microseconds = stored.cpu_quota(),
                                         .cpu_shares = stored.cpu_shares(),
                                         .memory_limit_bytes = stored.memory_limit_in_bytes()},
                           .log_path = reply->status().log_path()};
  for (const v1::Mount& mount : reply->status().mounts()) {
    details.mounts[mount.container_path()] = mount.host_path();
    if (mount.has_image()) details.mounted_images.push_back(mount.image().image());
  }
  return details;
}

absl::StatusOr<std::string> Client::image_stop_signal(const std::string& image) const {
  v1::ImageStatusRequest request;
  request.mutable_image()->set_image(image);
  request.set_verbose(true);
  const auto reply = connection_->call(connection_->images, &ImageStub::ImageStatus, request);
  if (!reply.ok()) return reply.status();
  const nlohmann::json signal = verbose_field(reply->info(), "/imageSpec/config/StopSignal");
  return signal.is_string() ? signal.get<std::string>() : std::string();
}

absl::StatusOr<std::vector<Image>> Client::list_images() const {
  const auto reply = connection_->call(connection_->images, &ImageStub::ListImages, {});
  if (!reply.ok()) return reply.status();
  std::vector<Image> images;
  for (const v1::Image& item : reply->images()) {
    Image& image = images.emplace_back(Image{item.id(),
                                             {item.repo_tags().begin(), item.repo_tags().end()},
                                             static_cast<std::int64_t>(item.size()),
                                             item.pinned()});
    image.names.insert(image.names.end(), item.repo_digests().begin(), item.repo_digests().end());
  }
  return images;
}

absl::StatusOr<std::string> Client::sandbox_image() const {
  v1::StatusRequest verbose;
  verbose.set_verbose(true);
  const auto status = connection_->call(connection_->runtime, &RuntimeStub::Status, verbose);
  if (!status.ok()) return status.status();
  const nlohmann::json name = verbose_field(status->info(), "/sandboxImage", "config");
  if (!name.is_string()) return "";
  v1::ImageStatusRequest request;
  request.mutable_image()->set_image(name.get<std::string>());
  const auto reply = connection_->call(connection_->images, &ImageStub::ImageStatus, request);
  if (!reply.ok()) return reply.status();
  return reply->image().id();
}

absl::StatusOr<Filesystems> Client::filesystems() const {
  const auto reply = connection_->call(connection_->images, &ImageStub::ImageFsInfo, {});
  if (!reply.ok()) return reply.status();
  const auto first = [](const auto& all, const std::string& otherwise) {
    return all.empty() ? otherwise : all[0].fs_id().mountpoint();
  };
  const std::string images = first(reply->image_filesystems(), "");
  return Filesystems{images, first(reply->container_filesystems(), images)};
}

absl::Status Client::remove_container(const std::string& id) const {
  v1::RemoveContainerRequest request;
  request.set_container_id(id);
  return connection_->call(connection_->runtime, &RuntimeStub::RemoveContainer, request).status();
}

absl::Status Client::remove_image(const std::string& id) const {
  v1::RemoveImageRequest request;
  request.mutable_image()->set_image(id);
  return connection_->call(connection_->images, &ImageStub::RemoveImage, request).status();
}

absl::Status Client::update_resources(const std::string& container_id, const Resources& resources) const {
  v1::UpdateContainerResourcesRequest request;
  request.set_container_id(container_id);
  v1::LinuxContainerResources& wanted = *request.mutable_linux();
  wanted.set_cpu_period(resources.cpu_period_microseconds);
  wanted.set_cpu_quota(resources.cpu_quota_microseconds);
  wanted.set_cpu_shares(resources.cpu_shares);
  wanted.set_memory_limit_in_bytes(resources.memory_limit_bytes);
  return connection_->call(connection_->runtime, &RuntimeStub::UpdateContainerResources, request).status();
}

absl::Status Client::stop_sandbox(const std::string& id) const {
  v1::StopPodSandboxRequest request;
  request.set_pod_sandbox_id(id);
  return connection_->call(connection_->runtime, &RuntimeStub::StopPodSandbox, request).status();
}

}  // namespace plimsoll::cri
