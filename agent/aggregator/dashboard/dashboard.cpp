#include "agent/aggregator/dashboard/dashboard.h"

#include <httplib.h>

#include "agent/aggregator/dashboard/assets.h"

namespace plimsoll::aggregator::dashboard {
namespace {

constexpr int kThreads = 8;
constexpr const char* kHtml = "text/html; charset=utf-8";

using Render = Result<Page> (*)(const Sources&, const Link&);

Result<Page> missing_page(const Sources& /*sources*/, const Link& /*here*/) {
  return absl::NotFoundError("There is no such page.");
}

void answer_with_failure(const Status& status, httplib::Response& response) {
  response.status = absl::IsNotFound(status) ? 404 : absl::IsPermissionDenied(status) ? 403 : 503;
  Html help;
  if (absl::IsUnauthenticated(status)) {
    response.status = 401;
    response.set_header("WWW-Authenticate", R"(Basic realm="Plimsoll", charset="UTF-8")");
    help = Html::format("<br>Sign in with any name, and with your token as the password.");
  }
  const Html content = Html::format(R"(<p class="card empty">{}{}</p>)", message_of(status), help);
  response.set_content(document({"none", std::to_string(response.status), content}, "").markup(), kHtml);
}

void add_routes(httplib::Server& server, const Sources& sources, const Admit& admit) {
  server.set_default_headers({{"Content-Security-Policy",
                               "default-src 'none'; style-src 'self'; script-src 'self'; img-src data:; "
                               "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"},
                              {"X-Content-Type-Options", "nosniff"},
                              {"Referrer-Policy", "no-referrer"},
                              {"Cache-Control", "no-store"}});
  const auto add_asset = [&](const char* pattern, const char* text, const char* type) {
    server.Get(pattern, [=](const httplib::Request&, httplib::Response& response) {
      response.set_content(text, type);
    });
  };
  const auto add_page = [&](const std::string& name, Render render) {
    server.Get("/" + name, [=](const httplib::Request& request, httplib::Response& response) {
      const Status admitted = admit(request.get_header_value("Authorization"));
      if (!admitted.ok()) return answer_with_failure(admitted, response);
      const Result<Page> page = render(sources, {name, {request.params.begin(), request.params.end()}});
      if (!page.ok()) return answer_with_failure(page.status(), response);
      response.set_content(document(*page, sources.notice()).markup(), kHtml);
    });
  };
  add_asset("/style[.]css", kStyleSheet, "text/css; charset=utf-8");
  add_asset("/copy[.]js", kCopyScript, "text/javascript; charset=utf-8");
  add_page("", workloads_page);
  add_page("container", container_page);
  add_page("nodes", nodes_page);
  add_page("timeline", timeline_page);
  add_page("decision", decision_page);
  add_page("vpas", vpas_page);
  add_page("[^/]{1,64}", missing_page);
}

}  // namespace

Result<std::unique_ptr<WebServer>> serve(const Address& address, const Sources& sources, const Admit& admit) {
  auto web = WebServer::start(address, {.threads = kThreads},
                              [&](httplib::Server& server) { add_routes(server, sources, admit); });
  if (!web.ok()) return within("dashboard-address", web.status());
  return web;
}

}  // namespace plimsoll::aggregator::dashboard
