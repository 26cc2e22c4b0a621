#include "kube/fake_http.hpp"

#include <algorithm>
#include <sstream>

namespace reconq::test {
namespace {

std::string reply_head(int status, std::string_view headers, const std::string& framing) {
  return "HTTP/1.1 " + std::to_string(status) + " Fake\r\nContent-Type: application/json\r\n" +
         std::string(headers) + framing + "\r\n\r\n";
}

}  // namespace

std::string FakeRequest::header(std::string_view name) const {
  std::string joined;
  for (const auto& [key, value] : headers) {
    if (key == name) joined += (joined.empty() ? "" : ",") + value;
  }
  return joined;
}

std::string FakeRequest::path() const { return target.substr(0, target.find('?')); }

std::string FakeRequest::query(std::string_view name) const {
  std::istringstream pairs(target.substr(std::min(path().size() + 1, target.size())));
  for (std::string pair; std::getline(pairs, pair, '&');) {
    if (!pair.starts_with(std::string(name) + "=")) continue;
    std::string value;
    for (std::size_t at = name.size() + 1; at < pair.size(); at += pair[at] == '%' ? 3U : 1U) {
      value += pair[at] == '%' ? static_cast<char>(std::stoi(pair.substr(at + 1, 2), nullptr, 16))
                               : pair[at];
    }
    return value;
  }
  return "";
}

bool FakeReply::send(int status, std::string_view body, std::string_view headers) {
  ended_ = true;
  return raw(
      reply_head(status, headers, "Content-Length: " + std::to_string(body.size())).append(body));
}

bool FakeReply::fail(int status, std::string_view reason, std::string_view message,
                     std::string_view headers) {
  std::ostringstream body;
  body << R"({"kind":"Status","apiVersion":"v1","status":"Failure","code":)" << status
       << R"(,"reason":")" << reason << R"(","message":")" << message << R"("})";
  return send(status, body.str(), headers);
}

bool FakeReply::begin_chunks(int status, std::string_view headers) {
  return raw(reply_head(status, headers, "Transfer-Encoding: chunked"));
}

bool FakeReply::chunk(std::string_view bytes) {
  std::ostringstream framed;
  framed << std::hex << bytes.size() << "\r\n" << bytes << "\r\n";
  return bytes.empty() || raw(framed.str());
}

bool FakeReply::end_chunks() {
  ended_ = true;
  return raw("0\r\n\r\n");
}

}  // namespace reconq::test
