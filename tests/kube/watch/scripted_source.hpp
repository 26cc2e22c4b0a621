// A server that follows a script, and the steps to write one with.
#pragma once

#include <optional>

#include "kube/fake_server.hpp"
#include "kube/watch/following.hpp"

namespace reconq::test {

using kube::Object;
using Step = std::function<void(FakeReply&)>;

inline std::string item(const std::string& name, int version, const std::string& uid = "u") {
  return R"({"metadata":{"namespace":"n","name":")" + name + R"(","uid":")" + uid +
         R"(","resourceVersion":")" + std::to_string(version) + "\"}}";
}

inline std::string line(const std::string& type, const std::string& object) {
  return R"({"type":")" + type + R"(","object":)" + object + "}\n";
}

inline std::string added(const std::string& name, int version) {
  return line("ADDED", item(name, version));
}

inline std::string bookmark(int version) { return line("BOOKMARK", item("", version)); }

inline std::string error_line(int code, const std::string& reason, const std::string& more = {}) {
  return line("ERROR", R"({"kind":"Status","code":)" + std::to_string(code) + R"(,"reason":")" +
                           reason + '"' + more + "}");
}

inline Step sends(const std::string& body) {
  return [=](FakeReply& reply) { reply.send(200, body); };
}

inline Step page(int version, const std::string& items = {}, const std::string& token = {}) {
  return sends(R"({"kind":"ThingList","apiVersion":"v1","metadata":{"resourceVersion":")" +
               std::to_string(version) + R"(","continue":")" + token + R"("},"items":[)" + items +
               "]}");
}

inline Step fails(int status, const std::string& reason, const std::string& headers = {},
                  const std::string& message = "refused") {
  return [=](FakeReply& reply) { reply.fail(status, reason, message, headers); };
}

inline Step too_large() {
  return fails(504, "Timeout", {}, "Timeout: Too large resource version: 5, current: 3");
}

inline Step drops_after(const std::string& body) {
  return [=](FakeReply& reply) { reply.begin_chunks() && reply.chunk(body); };
}

inline Step stalls_after(const std::string& body) {
  return [=](FakeReply& reply) {
    if (reply.begin_chunks() && (body.empty() || reply.chunk(body))) reply.stall();
  };
}

inline Step never_answers() {
  return [](FakeReply& reply) { reply.stall(); };
}

class ScriptedSource : public testing::Test {
 protected:
  /// The nth request gets the nth step, and any more get a watch that stays quiet.
  void serve(const std::vector<Step>& steps, kube::ClientOptions client_options = {}) {
    step_count = steps.size();
    server.emplace([steps](const FakeRequest& request, FakeReply& reply) {
      request.index < steps.size() ? steps[request.index](reply) : stalls_after("")(reply);
    });
    client_options.kubeconfig = server->kubeconfig();
    client.emplace(client_options);
  }

  auto source() { return kube::make_source(*client, things, {}, options); }

  /// Up to the one after the script, such as "list 5", "list next=TOKEN" or "watch 5".
  Texts requests() {
    EXPECT_TRUE(server->await_requests(step_count + 1));
    Texts texts;
    for (const FakeRequest& request : server->requests()) {
      const bool watch = request.query("watch") == "true";
      const std::string version = request.query("resourceVersion");
      const std::string token = request.query("continue");
      EXPECT_EQ(request.query("resourceVersionMatch"),
                watch || version.empty() ? "" : "NotOlderThan");
      std::string text = watch ? "watch" : request.query("limit").empty() ? "unpaged" : "list";
      if (!version.empty()) text += ' ' + version;
      if (!token.empty()) text += " next=" + token;
      if (texts.size() <= step_count) texts.push_back(text);
    }
    return texts;
  }

  /// The failure count of each backoff.
  Ints waits() {
    const std::scoped_lock lock(mutex);
    return failure_counts;
  }

  const kube::Resource things{"v1", "things"};
  std::mutex mutex;
  Ints failure_counts;
  kube::SourceOptions options{.backoff = Backoff::custom([this](std::uint32_t failures) {
                                const std::scoped_lock lock(mutex);
                                failure_counts.push_back(static_cast<int>(failures));
                                return 1ms;
                              })};
  std::size_t step_count = 0;
  std::optional<FakeServer> server;
  std::optional<kube::Client> client;
};

}  // namespace reconq::test
