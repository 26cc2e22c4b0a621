// Connections, waits and bad replies.
#include "kube/http/transport.hpp"
#include "kube/held.hpp"

#include <atomic>
#include <future>
#include <latch>
#include <vector>

#include "kube/client_support.hpp"
#include "support/captured_log.hpp"

namespace reconq::test {
namespace {

using detail::kube::Transport;

/// The parameter is whether there is TLS.
class KubeTransport : public IsolatedTest, public testing::WithParamInterface<bool> {
 protected:
  static FakeServer serve(FakeServer::Handler handler) {
    return FakeServer(std::move(handler), {.tls = GetParam()});
  }
  static void get_together(const kube::Client& client, std::size_t count) {
    std::vector<std::future<void>> calls(count);
    for (auto& call : calls) call = std::async(std::launch::async, [client] { get_one(client); });
    for (auto& call : calls) call.get();
  }

  const kube::Object object = kube::Object::parse(R"({"metadata":{"name":"a","namespace":"ns"}})");
};

INSTANTIATE_TEST_SUITE_P(Tls, KubeTransport, testing::Bool(), testing::PrintToStringParamName());

TEST_P(KubeTransport, OneConnectionServesReadsWritesAndRefusals) {
  const FakeServer server = serve([](const FakeRequest& request, FakeReply& reply) {
    request.method == "PUT" ? reply.fail(409, "Conflict") : reply.send(200, "{}");
  });
  const kube::Client client = client_of(server.kubeconfig());
  for (int i = 0; i < 3; ++i) {
    client.create(kMaps, object);
    EXPECT_THROW(client.update(kMaps, object), kube::Conflict);
    get_one(client);
  }
  EXPECT_EQ(server.connections(), 1U);
  const FakeRequest last = server.requests().back();
  EXPECT_EQ(last.method + last.body + last.header("content-type"), "GET");
}

TEST_P(KubeTransport, FewConnectionsStayIdleAndNoneOutlivesTheClient) {
  std::latch all(40);
  const FakeServer server = serve([&](const FakeRequest& request, FakeReply& reply) {
    if (request.index < 40) all.arrive_and_wait();
    answer_ok(request, reply);
  });
  {
    const kube::Client client = client_of(server.kubeconfig());
    get_together(client, 40);
    EXPECT_TRUE(server.await_open_connections(25));
    get_together(client, 25);
    EXPECT_EQ(server.connections(), 40U);
  }
  EXPECT_TRUE(server.await_open_connections(0));
}

TEST_P(KubeTransport, AWriteIsNeverSentTwiceButAReadIs) {
  const FakeServer server = serve([](const FakeRequest& request, FakeReply& reply) {
    if (request.index % 2 == 0) answer_ok(request, reply);
  });
  const kube::Client client = client_of(server.kubeconfig());
  const std::vector<std::function<void()>> writes{
      [&] { client.create(kMaps, object); }, [&] { client.update(kMaps, object); },
      [&] { client.patch(kMaps, "ns/a", {}); }, [&] { client.remove(kMaps, "ns/a"); }};
  for (const auto& write : writes) {
    get_one(client);
    EXPECT_TRUE(says(error_of(write), "Connection"));
  }
  EXPECT_EQ(server.requests().size(), 8U);
  get_one(client);
  get_one(client);
  EXPECT_EQ(server.requests().size(), 11U);
}

TEST_P(KubeTransport, AWriteAvoidsAConnectionThatClosedWhileIdle) {
  std::latch idle(1);
  const FakeServer server = serve([&](const FakeRequest& request, FakeReply& reply) {
    answer_ok(request, reply);
    idle.wait();
    reply.drop();
  });
  const kube::Client client = client_of(server.kubeconfig());
  EXPECT_NO_THROW(get_one(client));
  idle.count_down();
  ASSERT_TRUE(server.await_open_connections(0));
  client.create(kMaps, object);
  EXPECT_EQ(server.requests().size(), 2U);
}

TEST_P(KubeTransport, ATimeoutClosesTheIdleConnectionsToo) {
  for (const bool silence : {false, true}) {
    std::latch all(3);
    const FakeServer server = serve([&](const FakeRequest& request, FakeReply& reply) {
      if (request.target == "/stall") return reply.stall();
      if (request.index < 3) all.arrive_and_wait();
      answer_ok(request, reply);
    });
    const kube::Client client = client_of(server.kubeconfig());
    get_together(client, 3);
    detail::kube::Request request{.path = "/stall"};
    (silence ? request.max_silence : request.timeout) = 300'000'000;
    EXPECT_TRUE(says(error_of([&] { detail::kube::Access::transport(client).fetch(request); }),
                     "Timeout", {"GET /stall", silence ? "silent for 300 ms" : "timed out"}));
    EXPECT_TRUE(server.await_open_connections(0));
    get_one(client);
    EXPECT_EQ(server.connections(), 4U);
  }
}

TEST_P(KubeTransport, EachCallMayHaveATimeoutOfItsOwn) {
  // The reply never ends, and is never silent.
  const FakeServer server = serve([](const FakeRequest&, FakeReply& reply) {
    for (bool open = reply.begin_chunks(); open; open = reply.chunk(" "))
      std::this_thread::sleep_for(10ms);
  });
  const kube::Client client = client_of(server.kubeconfig(), 1h);
  const auto map =
      kube::Object::parse(R"({"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"}})");
  for (const auto& call : std::initializer_list<std::function<void(Duration)>>{
           [&](Duration limit) { (void)client.get(kMaps, "a", {.timeout = limit}); },
           [&](Duration limit) { (void)client.list(kMaps, {}, {.timeout = limit}); },
           [&](Duration limit) { client.apply(kMaps, map, {.timeout = limit}); },
           [&](Duration limit) { client.remove(kMaps, "a", {.timeout = limit}); }}) {
    EXPECT_TRUE(says(error_of([&] { call(100ms); }), "Timeout"));
    EXPECT_THROW(call(0s), std::invalid_argument);
  }
}

TEST_P(KubeTransport, ACancelEndsEachWait) {
  const FakeServer server = serve([](const FakeRequest& request, FakeReply& reply) {
    if (request.index == 0) return answer_ok(request, reply);
    if (request.index == 1) return reply.stall();
    reply.fail(429, "TooManyRequests", "", "Retry-After: 500\r\nConnection: close\r\n");
    reply.stall();
  });
  const kube::Client client = client_of(server.kubeconfig(), 1h);
  get_one(client);  // A new connection has timers that would wake the call anyway.
  for (std::size_t count = 1; count <= 2; ++count) {
    std::stop_source stop;
    auto call = std::async(std::launch::async, [&] { return get_error(client, stop.get_token()); });
    EXPECT_TRUE(server.await_requests(count + 1));
    EXPECT_TRUE(count == 1 || server.await_open_connections(0));
    stop.request_stop();
    // Less than libcurl's next timer, so only a wake-up passes.
    EXPECT_EQ(call.wait_for(25s), std::future_status::ready);
    EXPECT_TRUE(says(call.get(), "Cancelled"));
    EXPECT_TRUE(says(get_error(client, stop.get_token()), "Cancelled"));
    EXPECT_EQ(server.connections(), count);
  }
}

TEST_P(KubeTransport, ABusyServerIsWaitedForUpToTenTimes) {
  const FakeServer server = serve([](const FakeRequest& request, FakeReply& reply) {
    if (request.index == 2) return answer_ok(request, reply);
    reply.fail(request.index == 1 ? 503 : 429, "Busy", "",
               request.index == 0 ? "retry-after: 1\r\n" : "Retry-After: 0\r\n");
  });
  const kube::Client client = client_of(server.kubeconfig());
  const auto start = std::chrono::steady_clock::now();
  client.create(kMaps, object);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 1s);
  EXPECT_EQ(server.requests().at(2).body, object.dump());
  EXPECT_EQ(get_error(client).status(), 429);
  EXPECT_EQ(server.requests().size(), 14U);
  EXPECT_EQ(error_of([&] {
              detail::kube::Access::transport(client).fetch({.path = "/", .patient = false});
            }).status(),
            429);
  EXPECT_EQ(server.requests().size(), 15U);
}

TEST_P(KubeTransport, OnlyARetryAfterHeaderOnA429Or5xxAsksForAnotherTry) {
  for (const int status : {409, 429, 500, 503, 504}) {
    for (const bool header : {false, true}) {
      const FakeServer server = serve([&](const FakeRequest& request, FakeReply& reply) {
        if (request.index > 0) return answer_ok(request, reply);
        header ? reply.fail(status, "Busy", "", "Retry-After: 0\r\n")
               : reply.send(status, R"({"kind":"Status","details":{"retryAfterSeconds":1}})");
      });
      (void)get_error(client_of(server.kubeconfig()));
      EXPECT_EQ(server.requests().size(), header && status != 409 ? 2U : 1U) << status << header;
    }
  }
}

TEST_P(KubeTransport, EachWarningIsLoggedWithItsKey) {
  const FakeServer server = serve([](const FakeRequest& request, FakeReply& reply) {
    if (request.index == 0) return answer_ok(request, reply);
    reply.send(request.index == 1 ? 200 : 409, "{}",
               R"(Warning: 299 - "a \"b\", \\", 110 cache "stale" "a date" , 299 h:1 "c")"
               "\r\nwarning: 299 - \"d\x1b\"\r\nWarning: 299 - \"unclosed\r\nWarning: 299\r\n");
  });
  const CapturedLog log;
  const kube::Client client = client_of(server.kubeconfig());
  get_one(client);
  EXPECT_TRUE(log.records().empty());
  client.create(kMaps, object);
  EXPECT_THROW(client.create(kMaps, object), kube::Conflict);
  const std::vector<std::string> texts{R"(a "b", \)", "c", R"(d\x1B)"};
  const std::vector<LogRecord> records = log.records();
  ASSERT_EQ(records.size(), 6U);
  for (std::size_t i = 0; i < records.size(); ++i) {
    EXPECT_EQ(records[i].level, LogLevel::warning);
    EXPECT_EQ(records[i].key, "ns/a");
    EXPECT_EQ(records[i].message,
              "POST /api/v1/namespaces/ns/configmaps: the server warns: " + texts[i % 3]);
  }
}

TEST_P(KubeTransport, AWaitThatDoesNotFitIsLeftToTheCaller) {
  struct Case {
    int status;
    std::string header;
    std::string details;
    std::chrono::seconds expected;
  };
  for (const Case& c : {Case{429, "45", "0", 45s}, Case{429, "1", "50", 50s},
                        Case{429, std::string(30, '9'), "0", 600s}, Case{503, "-1", "-1", 0s},
                        Case{503, "Fri, 31 Dec 1999 23:59:59 GMT", "null", 0s},
                        Case{500, "", "9223372036854775807", 600s}}) {
    const FakeServer server = serve([&](const FakeRequest&, FakeReply& reply) {
      reply.send(c.status, R"({"kind":"Status","details":{"retryAfterSeconds":)" + c.details + "}}",
                 "Retry-After: " + c.header + "\r\n");
    });
    const kube::Error error = get_error(client_of(server.kubeconfig()));
    EXPECT_EQ(error.status(), c.status);
    EXPECT_EQ(error.retry_after(), Duration(c.expected)) << c.header;
    EXPECT_EQ(server.requests().size(), 1U);
  }
}

TEST_P(KubeTransport, ABadReplyIsAnError) {
  const auto whole = [](const std::string& body, const std::string& headers = "") {
    return "HTTP/1.1 200 OK\r\n" + headers + "Content-Length: " + std::to_string(body.size()) +
           "\r\n\r\n" + body;
  };
  for (const auto& [bytes, expected] : std::map<std::string, std::pair<std::string, std::string>>{
           {whole("<html>s3cret"), {"BadReply", "not valid JSON"}},
           {whole("[]"), {"BadReply", "not a JSON object"}},
           {whole(""), {"BadReply", "empty"}},
           {whole("{\"a\":" + std::string(20'000, '[') + std::string(20'000, ']') + "}"),
            {"BadReply", "nested"}},
           {whole("not gzip at all", "Content-Encoding: gzip\r\n"), {"BadReply", ""}},
           {"SSH-2.0-OpenSSH\r\n", {"BadReply", ""}},
           {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{}", {"Connection", ""}},
           {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n", {"Connection", ""}},
           {"HTTP/1.1 200 OK\r\n", {"Connection", ""}},
           {"", {"Connection", ""}}}) {
    const std::string& sent = bytes;
    const FakeServer server = serve([&](const FakeRequest&, FakeReply& reply) { reply.raw(sent); });
    EXPECT_TRUE(says(get_error(client_of(server.kubeconfig())), expected.first,
                     {"GET /api/v1/namespaces/ns/configmaps/a: ", expected.second}))
        << bytes;
  }
}

TEST_P(KubeTransport, TheSizeLimitCountsInflatedBytes) {
  // {"a":"xx...x"}, of 2,008 bytes.
  static constexpr char kZipped[] =
      "\x1f\x8b\x08\x00\x00\x00\x00\x00\x02\x03\xab\x56\x4a\x54\xb2\x52\xaa\x18\x05\xa3\x60"
      "\x14\x8c\x82\x51\x30\x0a\x46\xc1\x90\x07\x4a\xb5\x00\x5d\x72\x25\xc1\xd8\x07\x00\x00";
  const FakeServer server = serve([](const FakeRequest&, FakeReply& reply) {
    reply.send(200, {kZipped, sizeof kZipped - 1}, "Content-Encoding: gzip\r\n");
  });
  const kube::Client roomy({.kubeconfig = server.kubeconfig(), .max_object_bytes = 2008});
  EXPECT_EQ(held(roomy.get(kMaps, "a"))["a"].string(), std::string(2000, 'x'));
  const kube::Client tight({.kubeconfig = server.kubeconfig(), .max_object_bytes = 2007});
  EXPECT_TRUE(says(get_error(tight), "BadReply", {"max_object_bytes"}));
  EXPECT_EQ(server.requests().back().header("accept-encoding"), "gzip");
  (void)get_error(client_of(server.kubeconfig("", "disable-compression: true")));
  EXPECT_EQ(server.requests().back().header("accept-encoding"), "");
}

TEST_P(KubeTransport, AnErrorsTextIsEscapedAndBounded) {
  const FakeServer server = serve([](const FakeRequest& request, FakeReply& reply) {
    if (request.index == 0) {
      reply.fail(422, "Invalid", R"(a\nb\u001b)" + std::string(50'000, 'x'));
      return;
    }
    reply.begin_chunks(403);
    while (reply.chunk(std::string(4096, 'x'))) {
    }
  });
  const kube::Client client = client_of(server.kubeconfig());
  const kube::Error error = get_error(client);
  EXPECT_TRUE(says(error, "Invalid", {R"(422 Invalid: a\nb\x1Bxx)"}));
  EXPECT_LT(std::string_view(error.what()).size(), 1200U);
  EXPECT_THROW(get_one(client), kube::Forbidden);
}

TEST_P(KubeTransport, AStreamComesAsItIsSentAndASlowReaderIsNotSilence) {
  std::atomic<bool> read{false};
  const FakeServer server = serve([&](const FakeRequest&, FakeReply& reply) {
    reply.raw("HTTP/1.1 103 Early Hints\r\n\r\n");
    reply.begin_chunks();
    reply.chunk("a");
    if (comes_true([&] { return read.load(); }) && reply.chunk("b")) reply.end_chunks();
  });
  Transport transport({.kubeconfig = server.kubeconfig()});
  std::vector<std::string> pieces;
  transport.stream({.path = "/", .max_silence = 3'000'000'000}, [&](std::string_view piece) {
    pieces.emplace_back(piece);
    if (pieces.size() != 2 && pieces.size() != 3) return;
    std::this_thread::sleep_for(3100ms);  // The slowness under test.
    read = piece.empty();
  });
  EXPECT_EQ(pieces, (std::vector<std::string>{"", "a", "", "b", ""}));
  EXPECT_THROW(
      transport.stream({.path = "/"}, [](std::string_view) { throw std::domain_error("mine"); }),
      std::domain_error);
}

TEST_P(KubeTransport, AServerThatHangsUpDuringAnUploadIsAnError) {
  const FakeServer server = serve([](const FakeRequest& request, FakeReply& reply) {
    answer_ok(request, reply);
    if (reply.await_input(4096)) reply.drop();
  });
  Transport transport({.kubeconfig = server.kubeconfig()});
  transport.fetch({.path = "/"});
  const std::string body(std::size_t{32} << 20U, ' ');
  EXPECT_TRUE(
      says(error_of([&] { transport.fetch({.method = "POST", .path = "/", .body = body}); }),
           "Connection"));
  EXPECT_EQ(server.requests().size(), 1U);
}

TEST_P(KubeTransport, EachAttemptIsCountedAsClientGoLabelsIt) {
  const FakeServer server = serve([](const FakeRequest& request, FakeReply& reply) {
    if (request.index == 0) reply.fail(429, "Busy", "", "Retry-After: 0\r\n");
    if (request.method == "GET" && request.index > 0) answer_ok(request, reply);
  });
  const kube::Client client = client_of(server.kubeconfig());
  const auto counted = [&] {
    std::string text;
    for (const kube::RequestCount& series : client.request_counts()) {
      EXPECT_EQ(series.host, "127.0.0.1:" + std::to_string(server.port()));
      text += series.code + " " + series.method + " " + std::to_string(series.count) + ";";
    }
    return text;
  };
  EXPECT_EQ(counted(), "");
  get_one(client);
  EXPECT_THROW(client.create(kMaps, object), kube::Error);
  // A stream has been counted by the time that its body begins.
  detail::kube::Access::transport(client).stream({.path = "/"}, [&](std::string_view) {
    EXPECT_EQ(counted(), "<error> POST 1;200 GET 2;429 GET 1;");
  });
  EXPECT_EQ(counted(), "<error> POST 1;200 GET 2;429 GET 1;");
}

TEST(KubeStatus, InAStreamIsTypedAndScrubbed) {
  const FakeServer server(answer_ok, {.tls = true});
  const Transport transport({.kubeconfig = server.kubeconfig("token: s3cret")});
  const auto raise = [&](std::string_view json) {
    const kube::Object status = kube::Object::parse(json);
    transport.throw_status(status.json(), "GET /x");
  };
  EXPECT_THROW(raise(R"({"code":403})"), kube::Forbidden);
  EXPECT_THROW(raise(R"({"code":404})"), kube::NotFound);
  EXPECT_THROW(raise(R"({"code":409,"reason":"AlreadyExists"})"), kube::AlreadyExists);
  static_assert(std::is_nothrow_copy_constructible_v<kube::Error>);
  // A server's reason cannot pass for a failure on this side.
  EXPECT_EQ(error_of([&] { raise(R"({"code":504,"reason":"Timeout"})"); }).kind(),
            kube::Error::Kind::server);
  EXPECT_TRUE(
      says(error_of([&] { raise(R"({"code":410,"reason":"Expired","message":"s3cret"})"); }),
           "Expired", {"GET /x: 410 Expired: [hidden]"}));
  EXPECT_TRUE(says(error_of([&] { raise(R"({"code":4294967700})"); }), "BadReply"));
}

}  // namespace
}  // namespace reconq::test
