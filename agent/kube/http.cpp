#include "agent/kube/http.h"

#include <curl/curl.h>

#include <array>
#include <nlohmann/json.hpp>

#include "agent/kube/credential_plugin.h"
#include "agent/kube/nesting.h"
#include "agent/kube/token.h"
#include "agent/model/text.h"

namespace plimsoll::kube {
namespace {

template <class Handle, auto Release>
using Owned = std::unique_ptr<Handle, decltype([](Handle* handle) { Release(handle); })>;
using HeaderList = Owned<curl_slist, curl_slist_free_all>;

void append(HeaderList& list, const std::string& line) {
  list.reset(curl_slist_append(list.release(), line.c_str()));
}

void set_pem(CURL* easy, const Pem& pem, CURLoption text_option, CURLoption file_option) {
  curl_blob blob{const_cast<char*>(pem.text.data()), pem.text.size(), CURL_BLOB_COPY};
  if (!pem.text.empty()) curl_easy_setopt(easy, text_option, &blob);
  if (!pem.file.empty()) curl_easy_setopt(easy, file_option, pem.file.c_str());
}

std::string url_part(CURLU* url, CURLUPart part) {
  char* text = nullptr;
  curl_url_get(url, part, &text, CURLU_DEFAULT_PORT);
  return text == nullptr ? "" : Owned<char, curl_free>(text).get();
}

struct Transfer {
  CURL* easy;
  const Request& request;
  Response response;
  bool ended_by_reader = false;
  NestingGauge nesting;
  // The limit that the reply passed, if any.
  std::string excess;

  static std::size_t receive_header(char* data, std::size_t /*one*/, std::size_t size, Transfer* self) {
    curl_easy_getinfo(self->easy, CURLINFO_RESPONSE_CODE, &self->response.code);
    const bool is_last = std::string_view(data, size) == "\r\n";
    if (is_last && self->response.code == 200 && self->request.on_open) self->request.on_open();
    return size;
  }

  static std::size_t receive(char* data, std::size_t /*one*/, std::size_t size, Transfer* self) {
    std::string& body = self->response.body;
    if (body.size() + size > Http::kLargestReply)
      self->excess = fmt::format("larger than the limit of {} MiB", Http::kLargestReply >> 20);
    if (self->nesting.deepest_after({data, size}) > Http::kDeepestReply)
      self->excess = fmt::format("nested deeper than the limit of {} levels", Http::kDeepestReply);
    if (!self->excess.empty()) return 0;
    std::size_t searched = body.size();
    body.append(data, size);
    if (!self->request.on_line || self->response.code != 200) return size;
    for (std::size_t end = 0; (end = body.find('\n', searched)) != std::string::npos; searched = 0) {
      self->ended_by_reader = !self->request.on_line(std::string_view(body).substr(0, end));
      if (self->ended_by_reader) return 0;
      body.erase(0, end + 1);
    }
    return size;
  }
};

// Requests are few, so reading the token's file for each is the simplest way to follow its rotation.
Result<Credentials> as_of_now(Credentials credentials) {
  if (credentials.plugin) {
    ASSIGN_OR_RETURN(const CredentialPlugin::Grant grant, credentials.plugin->grant());
    credentials.token = grant.token;
    credentials.client_certificate = {grant.certificate};
    credentials.client_key = {grant.key};
  }
  const auto token =
      credentials.token_file.empty() ? clean_token(credentials.token) : read_token(credentials.token_file);
  if (!token.ok()) return absl::UnauthenticatedError(token.status().message());
  credentials.token = *token;
  return credentials;
}

}  // namespace

class Http::Connection {
 public:
  explicit Connection(const Credentials& credentials)
      : base_url_(credentials.server), peer_(credentials.peer), certificate_(credentials.client_certificate) {
    CURL* easy = easy_.get();
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "plimsoll/" PLIMSOLL_VERSION);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, error_.data());
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, Transfer::receive);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, Transfer::receive_header);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, 5L);
    // A lookup that hangs is left to end by itself. To wait for it would outlast timeouts, and delay a
    // reload.
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    // A quiet watch and a dead peer look alike without these.
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, 30L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, 5L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, credentials.verify_server ? 1L : 0L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, credentials.verify_server ? 2L : 0L);
    if (credentials.authority != Pem{}) curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
    if (!credentials.proxy.empty()) curl_easy_setopt(easy, CURLOPT_PROXY, credentials.proxy.c_str());
    set_pem(easy, credentials.authority, CURLOPT_CAINFO_BLOB, CURLOPT_CAINFO);
    set_pem(easy, credentials.client_certificate, CURLOPT_SSLCERT_BLOB, CURLOPT_SSLCERT);
    set_pem(easy, credentials.client_key, CURLOPT_SSLKEY_BLOB, CURLOPT_SSLKEY);
    if (!credentials.server_name.empty()) address_by_name(credentials.server_name);
  }

  bool presents(const Pem& certificate) const { return certificate == certificate_; }

  Result<Response> send(const Request& request, const std::string& token) {
    CURL* easy = easy_.get();
    Transfer transfer{easy, request};
    HeaderList headers;
    append(headers, "Accept: application/json");
    const char* patch = request.plain_merge ? "merge-patch+" : "strategic-merge-patch+";
    append(headers, fmt::format("Content-Type: application/{}json",
                                std::string_view(request.method) == "PATCH" ? patch : ""));
    if (!token.empty()) append(headers, "Authorization: Bearer " + token);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers.get());
    curl_easy_setopt(easy, CURLOPT_URL, (base_url_ + request.path).c_str());
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request.body.c_str());
    if (request.body.empty()) curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request.method);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, static_cast<long>(request.timeout / 1ms));
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, &transfer);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, &transfer);
    error_.front() = '\0';

    const CURLcode result = perform(request.stop);
    if (!transfer.excess.empty())
      return absl::UnavailableError(fmt::format("{} sent a reply {}", peer_, transfer.excess));
    if (result != CURLE_OK && !transfer.ended_by_reader) {
      return absl::UnavailableError(fmt::format(
          "cannot reach {}: {}", peer_, error_.front() != '\0' ? error_.data() : curl_easy_strerror(result)));
    }
    curl_off_t retry_seconds = 0;
    curl_easy_getinfo(easy, CURLINFO_RETRY_AFTER, &retry_seconds);
    transfer.response.retry_after = std::chrono::seconds(std::clamp<curl_off_t>(retry_seconds, 0, 300));
    return std::move(transfer.response);
  }

 private:
  // The URL bears the name on the certificate, and the connection still goes to the configured host.
  void address_by_name(const std::string& name) {
    const Owned<CURLU, curl_url_cleanup> url(curl_url());
    curl_url_set(url.get(), CURLUPART_URL, base_url_.c_str(), 0);
    append(route_,
           fmt::format("::{}:{}", url_part(url.get(), CURLUPART_HOST), url_part(url.get(), CURLUPART_PORT)));
    curl_easy_setopt(easy_.get(), CURLOPT_CONNECT_TO, route_.get());
    curl_url_set(url.get(), CURLUPART_HOST, name.c_str(), 0);
    base_url_ = url_part(url.get(), CURLUPART_URL);
    if (base_url_.ends_with('/')) base_url_.pop_back();
  }

  // curl_easy_perform would wake each second, and could not be interrupted in between.
  CURLcode perform(const std::stop_token& stop) {
    CURLM* multi = multi_.get();
    const std::stop_callback interrupt(stop, [multi] { curl_multi_wakeup(multi); });
    curl_multi_add_handle(multi, easy_.get());
    int running = 0;
    while (curl_multi_perform(multi, &running) == CURLM_OK && running > 0 && !stop.stop_requested()) {
      curl_multi_poll(multi, nullptr, 0, 60'000, nullptr);
    }
    const CURLMsg* done = curl_multi_info_read(multi, &running);
    const CURLcode result = done != nullptr ? done->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(multi, easy_.get());
    return result;
  }

  std::string base_url_;
  const std::string peer_;
  const Pem certificate_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  HeaderList route_;
  Owned<CURLM, curl_multi_cleanup> multi_{curl_multi_init()};
  Owned<CURL, curl_easy_cleanup> easy_{curl_easy_init()};
};

Http::Http(Credentials credentials) : credentials_(std::move(credentials)) {
  curl_global_init(CURL_GLOBAL_DEFAULT);
}

Http::~Http() = default;

Result<Response> Http::send(const Request& request) {
  auto response = send_once(request);
  // A credential may be withdrawn before it expires.
  if (!credentials_.plugin || !response.ok() || response->code != 401) return response;
  credentials_.plugin->forget();
  return send_once(request);
}

Result<Response> Http::send_once(const Request& request) {
  constexpr std::size_t kMostIdle = 2;
  ASSIGN_OR_RETURN(const Credentials current, as_of_now(credentials_));
  std::unique_ptr<Connection> connection;
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    connection = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!connection || !connection->presents(current.client_certificate))
    connection = std::make_unique<Connection>(current);
  auto response = connection->send(request, current.token);
  // After a 401 a new connection presents the certificate that is on disk now.
  if (const std::scoped_lock lock(mutex_);
      response.ok() && response->code != 401 && idle_.size() < kMostIdle) {
    idle_.push_back(std::move(connection));
  }
  return response;
}

Result<std::string> Http::call(const Request& request) {
  ASSIGN_OR_RETURN(Response response, send(request));
  RETURN_IF_ERROR(status_of(response, credentials_.peer));
  return std::move(response.body);
}

Status status_of(const Response& response, std::string_view peer) {
  if (response.code / 100 == 2) return absl::OkStatus();
  const auto body = nlohmann::json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  const bool explained = body.contains("message") && body["message"].is_string();
  const std::string message =
      fmt::format("{} answered {}: {}", peer, response.code,
                  printable((explained ? body["message"].get<std::string>() : response.body).substr(0, 500)));
  switch (response.code) {
    case 400:
    case 422:
      return absl::InvalidArgumentError(message);
    case 401:
      return absl::UnauthenticatedError(message);
    case 403:
      return absl::PermissionDeniedError(message);
    case 404:
    case 405:
      return absl::NotFoundError(message);
    case 409:
      return absl::AbortedError(message);
    case 410:
      return absl::OutOfRangeError(message);
    default:
      return absl::UnavailableError(message);
  }
}

std::string escape(std::string_view text) {
  if (text.empty()) return "";
  return Owned<char, curl_free>(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size()))).get();
}

std::string host_in(const std::string& url) {
  const Owned<CURLU, curl_url_cleanup> parsed(curl_url());
  curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0);
  std::string host = url_part(parsed.get(), CURLUPART_HOST);
  std::erase_if(host, [](char letter) { return letter == '[' || letter == ']'; });
  return host;
}

}  // namespace plimsoll::kube
