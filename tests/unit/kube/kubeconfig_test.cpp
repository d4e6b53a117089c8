#include "agent/kube/kubeconfig.h"

#include "agent/kube/http.h"
#include "agent/kube/token.h"
#include "cgroups/file.h"
#include "tests/unit/support/api_server.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::kube {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

class Kubeconfig : public ::testing::Test {
 protected:
  Kubeconfig() {
    for (const char* name : {"HOME", "KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"}) {
      const char* value = std::getenv(name);
      saved_[name] = value == nullptr ? std::nullopt : std::optional<std::string>(value);
      ::unsetenv(name);
    }
    ::setenv("HOME", scratch_.root().c_str(), 1);
  }
  ~Kubeconfig() override {
    for (const auto& [name, value] : saved_) value ? ::setenv(name, value->c_str(), 1) : ::unsetenv(name);
  }

  fs::path write(const std::string& user, const std::string& server = "https://api:6443/",
                 const std::string& name = "kubeconfig") const {
    return scratch_.write(name, R"(
current-context: b
contexts: [{name: a, context: {cluster: none}}, {name: b, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: ")" +
                                    server + R"(", certificate-authority-data: UEVN}}]
users: [{name: u, user: )" + user + "}]");
  }

  // Of a request through a plugin that runs `script`, to a server that echoes tokens and refuses "stale".
  std::vector<std::string> answers(const std::string& script, int requests = 1) const {
    fs::permissions(scratch_.write("login", R"(#!/bin/sh
cd "$HOME"; echo >>runs; run=$(wc -l <runs)
grant() { echo "{\"apiVersion\": \"client.authentication.k8s.io/v1\", \"status\": {$1}}"; }
)" + script),
                    fs::perms::owner_all);
    fs::remove(scratch_.root() / "runs");
    FakeApiServer server;
    server.http.Get("/", [](const httplib::Request& request, httplib::Response& response) {
      response.body = request.get_header_value("Authorization");
      response.status = response.body == "Bearer stale" ? 401 : 200;
    });
    const fs::path file = write(
        "{exec: {apiVersion: client.authentication.k8s.io/v1, command: ./login, args: [a b], "
        "env: [{name: PROFILE, value: 7}], provideClusterInfo: true, interactiveMode: Never}}");
    Credentials credentials = operator_credentials(file, "").value();
    credentials.server = server.start().server;
    Http http(credentials);
    std::vector<std::string> all;
    for (int done = 0; done < requests; ++done) {
      const auto body = http.call({.path = "/", .timeout = 1min});
      all.push_back(body.value_or(error_of(body)));
    }
    return all;
  }

  const Scratch scratch_;

 private:
  std::map<const char*, std::optional<std::string>> saved_;
};

TEST_F(Kubeconfig, GivesItsCurrentContext) {
  const auto credentials =
      operator_credentials(write("{client-certificate: me.crt, client-key: /k/me.key}"), "");
  ASSERT_EQ(error_of(credentials), "ok");
  EXPECT_EQ(credentials->server, "https://api:6443");
  EXPECT_EQ(credentials->authority.text, "PEM");
  EXPECT_EQ(credentials->client_certificate.file, scratch_.root() / "me.crt");
  EXPECT_EQ(credentials->client_key.file, "/k/me.key");
}

TEST_F(Kubeconfig, OneThatCannotWorkSaysWhy) {
  const auto error = [](const fs::path& file) { return error_of(find_credentials({.kubeconfig = file})); };
  EXPECT_THAT(error(write("{exec: {command: login}}")), HasSubstr("`exec` is not supported"));
  EXPECT_THAT(error(write("{token: [1]}")), HasSubstr("line 5: expected a single value"));
  EXPECT_THAT(error(write("{token-file: t}")), HasSubstr("did you mean tokenFile?"));
  EXPECT_THAT(error(scratch_.write("empty", "")), HasSubstr("is empty"));
  EXPECT_THAT(error(scratch_.root() / "none"), HasSubstr("No such file"));
  EXPECT_THAT(error_of(operator_credentials(write("{}"), "bb")), HasSubstr("did you mean b?"));
}

TEST_F(Kubeconfig, NoCredentialIsUsedWithoutTls) {
  for (const char* user : {"{token: t}", "{tokenFile: t}",
                           "{exec: {apiVersion: client.authentication.k8s.io/v1, command: ./no}}"}) {
    const Credentials credentials = operator_credentials(write(user, "http://api"), "").value();
    EXPECT_TRUE(credentials.token.empty() && credentials.token_file.empty() && !credentials.plugin) << user;
  }
}

TEST_F(Kubeconfig, OnlyTheCliLooksWhereKubectlDoes) {
  EXPECT_THAT(error_of(operator_credentials("", "")), HasSubstr("not a pod"));
  ::setenv("KUBERNETES_SERVICE_HOST", "::1", 1);
  ::setenv("KUBERNETES_SERVICE_PORT", "443", 1);
  EXPECT_EQ(operator_credentials("", "").value().server, "https://[::1]:443");
  EXPECT_THAT(error_of(operator_credentials("", "b")), HasSubstr("no kubeconfig"));
  const fs::path home = write("{}", "https://home", ".kube/config");
  EXPECT_EQ(operator_credentials("", "").value().server, "https://home");
  ::setenv("KUBECONFIG", write("{}", "https://listed").c_str(), 1);
  EXPECT_EQ(operator_credentials("", "").value().server, "https://listed");
  EXPECT_EQ(operator_credentials(home, "").value().server, "https://home");
  EXPECT_EQ(find_credentials({.last_resort = home}).value().value().server, "https://[::1]:443");
  ::setenv("KUBECONFIG", (scratch_.root() / "typo").c_str(), 1);
  EXPECT_THAT(error_of(operator_credentials("", "")), HasSubstr("no file that exists"));
}

TEST_F(Kubeconfig, OfSeveralFilesTheFirstWinsAndPathsFollowTheirOwnFile) {
  const fs::path first = scratch_.write("one/config", R"(
current-context: mine
contexts: [{name: mine, context: {cluster: c, user: u}}, {name: open, context: {cluster: c}}]
users: [{name: u, user: {tokenFile: token}}])");
  ::setenv("KUBECONFIG",
           fmt::format(":{0}.gone:{0}:{0}:{1}", first.string(), write("{token: t}").string()).c_str(), 1);
  const Credentials merged = operator_credentials("", "").value();
  EXPECT_EQ(merged.server, "https://api:6443");
  EXPECT_EQ(merged.token, "");
  EXPECT_EQ(merged.token_file, scratch_.root() / "one/token");
  EXPECT_EQ(operator_credentials("", "open").value().token_file, "");
}

TEST_F(Kubeconfig, APluginGetsItsArgumentsItsEnvironmentAndTheCluster) {
  EXPECT_THAT(answers(R"(echo "$1,$PROFILE,$KUBERNETES_EXEC_INFO" >given; grant '"token": "t"')"),
              ElementsAre("Bearer t"));
  EXPECT_THAT(
      cgroups::read_file(scratch_.root() / "given").value(),
      AllOf(HasSubstr("a b,7,{"), HasSubstr(R"("kind":"ExecCredential")"),
            HasSubstr(R"("certificate-authority-data":"UEVN")"), HasSubstr(R"("interactive":false)")));
}

TEST_F(Kubeconfig, APluginRunsAgainOnlyWhenItsGrantExpiresOrIsRefused) {
  EXPECT_THAT(answers(R"(grant "\"token\": \"$run\"")", 2), ElementsAre("Bearer 1", "Bearer 1"));
  EXPECT_THAT(answers(R"(grant "\"token\": \"$run\", \"expirationTimestamp\": \"2020-01-01T00:00:00Z\"")", 2),
              ElementsAre("Bearer 1", "Bearer 2"));
  EXPECT_THAT(answers(R"([ $run = 1 ] && run=stale; grant "\"token\": \"$run\"")"), ElementsAre("Bearer 2"));
}

TEST_F(Kubeconfig, APluginThatFailsIsNamedAndItsOutputIsNotShown) {
  EXPECT_THAT(answers("exit 3").front(), HasSubstr("it failed with exit code 3"));
  EXPECT_THAT(answers("echo secret").front(), ::testing::EndsWith("is not an ExecCredential in JSON"));
  EXPECT_THAT(answers("grant").front(), HasSubstr("neither a token nor a certificate"));
  EXPECT_THAT(answers("exec yes").front(), HasSubstr("limit of 1 MiB"));
  Http http(
      operator_credentials(write("{exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: ./no, "
                                 "installHint: Get it.}}",
                                 "https://127.0.0.1:1"),
                           "")
          .value());
  EXPECT_THAT(error_of(http.call({.path = "/"})), HasSubstr("No such file or directory. Get it."));
}

TEST_F(Kubeconfig, ATokenFileIsTheSameFromAnyEditorOrSaysWhyNot) {
  const auto token = [this](const std::string& text) { return read_token(scratch_.write("token", text)); };
  EXPECT_EQ(token("\xEF\xBB\xBF secret \r\n\r\n").value(), "secret");
  EXPECT_THAT(error_of(token("\xFF\xFEs\0"s)), HasSubstr("save it as UTF-8"));
  EXPECT_THAT(error_of(token("wrapped\nline")), HasSubstr("line break"));
  EXPECT_THAT(error_of(token("Bearer secret")), HasSubstr("space"));
  EXPECT_THAT(error_of(token("\n")), HasSubstr("is empty"));
  EXPECT_EQ(error_of(token(std::string(kLargestToken, 't'))), "ok");
  EXPECT_THAT(error_of(token(std::string(kLargestToken + 1, 't'))), HasSubstr("limit of 64 KiB"));
}

}  // namespace
}  // namespace plimsoll::kube
